//! Random statements, from a seed. `SEED=7 cargo test --test tables partiql::fuzz` runs one again.

use handler::store::{Range, Store};

use super::*;
use crate::turns::Random;

const SEEDS: u64 = 4;
const STATEMENTS: usize = 400;

const SOUND: [&str; 6] = [
    "SELECT n , m . l [ 0 ] FROM things . by_r WHERE pk IN [ 'a' , ? ] AND r > 'r' ORDER BY pk DESC , r",
    "SELECT * FROM things WHERE NOT ( size ( v ) BETWEEN 1 AND 2 OR contains ( r , ? ) ) AND n IS NOT MISSING",
    "INSERT INTO things VALUE { 'pk' : ? , 'sk' : 1.5e1 , 'm' : { 'l' : [ NULL , << 1 , - 2 >> ] } }",
    "UPDATE things SET n = ( n + 1 ) , s = set_add ( s , << 'a' >> ) REMOVE v WHERE pk = ? AND sk = 2",
    "DELETE FROM \"things\" WHERE pk = ? AND sk = 15 AND NOT begins_with ( v , 'x' ) RETURNING ALL OLD * ;",
    "EXISTS ( SELECT * FROM things WHERE pk = ? AND sk = 1 AND n <> 5 )",
];
const JUNK: [&str; 12] = ["'", "\"", "é", "\u{feff}", "\0", "/*", "--", "\n", "1e", "99999999999", "..", "`"];

fn seeds() -> impl Iterator<Item = u64> {
    std::env::var("SEED").map_or(0..SEEDS, |seed| seed.parse().map(|seed| seed..seed + 1).unwrap())
}

#[test]
fn a_mangled_statement_is_carried_out_or_refused_and_changes_nothing_if_refused() {
    let words: Vec<&str> = SOUND.iter().flat_map(|text| text.split(' ')).chain(JUNK).collect();
    for seed in seeds() {
        let (server, mut random, mut accepted) = (server(), Random(seed), 0);
        let stored = || server.0.store.scan(&Range::new(*b"Dr", *b"Ds").first(u32::MAX)).unwrap();
        for _ in 0..STATEMENTS {
            let before = stored();
            let mut tokens: Vec<&str> = random.pick(&SOUND).split(' ').collect();
            for _ in 0..random.below(3) {
                let at = random.below(tokens.len() as u64) as usize;
                match random.below(3) {
                    0 => tokens[at] = random.pick(&words),
                    1 => tokens.insert(at, random.pick(&words)),
                    _ => drop(tokens.remove(at)),
                }
            }
            let one =
                json!({"Statement": tokens.join(random.pick(&[" ", " ", " ", ""])), "Parameters": ["b"]});
            let (operation, body) = match random.below(4) {
                0 | 1 => ("ExecuteStatement", one),
                2 => ("BatchExecuteStatement", json!({ "Statements": [one] })),
                _ => ("ExecuteTransaction", json!({ "TransactStatements": [one] })),
            };
            // The client itself fails on any status but 200 and 400.
            match server.call(operation, body.clone()) {
                Ok(answer) if answer["Responses"][0]["Error"].is_null() => accepted += 1,
                _ => assert!(stored() == before, "seed {seed}: {body}"),
            }
        }
        assert!((STATEMENTS / 20..STATEMENTS / 2).contains(&accepted), "seed {seed} had {accepted} accepted");
    }
}

fn clause(random: &mut Random, depth: u32) -> String {
    let (pk, [one, other]) = (random.pick(&["'a'", "'b'", "'z'"]), [(); 2].map(|()| random.below(6)));
    let by = random.pick(&["=", "=", "<", "<=", ">", ">=", "<>"]);
    match random.below(if depth == 0 { 7 } else { 14 }) {
        0 => format!("pk = {pk}"),
        1 => format!("pk IN [{pk}, 'c']"),
        2 => format!("sk {by} {one}"),
        3 => format!("{one} {by} sk"),
        4 => format!("sk BETWEEN {one} AND {}", one + other),
        5 => format!("sk IN [{one}, {other}]"),
        6 => format!("n {by} {}", one * 10),
        7 => format!("NOT {}", clause(random, depth - 1)),
        8 | 9 => format!("(pk = {pk} AND {})", clause(random, depth - 1)),
        10 | 11 => format!("({} AND {})", clause(random, depth - 1), clause(random, depth - 1)),
        _ => format!("({} OR {})", clause(random, depth - 1), clause(random, depth - 1)),
    }
}

#[test]
fn the_ranges_planned_for_a_clause_hold_what_a_scan_finds() {
    let server = server();
    for seed in seeds() {
        let (mut random, mut compared) = (Random(seed), 0);
        for _ in 0..STATEMENTS / 2 {
            let partitions = random.pick(&["", "pk IN ['a', 'c'] AND", "pk = 'b' AND"]);
            let clause = format!("{partitions} {}", clause(&mut random, 3));
            let body = json!({"Statement": format!("SELECT * FROM things WHERE {clause}"), "Limit": 1 + random.below(5)});
            if let Err(error) = server.call("ExecuteStatement", body.clone()) {
                assert!(
                    describe(&error).contains("Overlapping conditions"),
                    "seed {seed}: {clause}: {error}"
                );
                continue;
            }
            // The planner does not look into a negation.
            let scanned = server.run(&format!("SELECT * FROM things WHERE NOT NOT ({clause})"));
            assert_eq!(sorted(server.pages(body).concat()), sorted(scanned), "seed {seed}: {clause}");
            compared += 1;
        }
        assert!(compared > STATEMENTS / 3, "seed {seed} had {compared} compared");
    }
}
