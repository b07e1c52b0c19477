//! `SELECT`: what it finds, what it reads to find that, and its pages.

use super::*;

#[test]
fn a_clause_that_names_partitions_reads_only_its_ranges_and_in_order() {
    let server = server();
    // With a limit of 1 there is a page for each item examined, and perhaps one for finding no more.
    for (clause, expected, examined) in [
        ("pk = 'b'", "b1 b2 b3 b4", 4),
        ("'b' = pk AND 2 < sk", "b3 b4", 2),
        ("pk = 'b' AND sk = 2", "b2", 1),
        ("pk = 'b' AND n > 20", "b3 b4", 4),
        ("(pk = 'b' AND (n > 20 AND sk BETWEEN 2 AND 3))", "b3", 2),
        ("pk = 'b' AND sk > 1 AND sk < 4", "b2 b3", 2),
        ("pk = 'b' AND sk <> 2", "b1 b3 b4", 4),
        ("pk IN ['c', 'z', 'a'] AND sk IN (4, 1)", "a1 a4 c1 c4", 4),
        ("pk = 'c' AND sk = 1 OR pk = 'a' AND sk >= 4", "a4 c1", 2),
        ("pk = 'a' AND (sk < 2 OR sk > 3)", "a1 a4", 2),
        ("pk = 'a' AND NOT sk = 1 OR pk = 'a' AND sk = 2", "a2 a3 a4", 4),
        ("pk = 'a' AND pk = 'b'", "", 4),
        ("pk = 'b' ORDER BY sk DESC", "b4 b3 b2 b1", 4),
        ("pk = 'b' AND sk IN [1, 3] ORDER BY sk DESC", "b3 b1", 2),
        ("pk IN ['a', 'b'] AND sk IN [1, 2] ORDER BY pk DESC, sk", "b1 b2 a1 a2", 4),
        ("pk IN ['b', 'a'] AND sk IN [1, 2] ORDER BY pk ASC, sk DESC", "a2 a1 b2 b1", 4),
        ("pk IN ['a', 'b'] AND sk < 3 ORDER BY pk DESC", "b2 b1 a2 a1", 4),
    ] {
        let text = format!("SELECT * FROM things WHERE {clause}");
        assert_eq!(keys(&server.run(&text)), expected, "{clause}");
        let pages = server.pages(json!({"Statement": text, "Limit": 1}));
        assert_eq!(keys(&pages.concat()), expected, "{clause}");
        assert!((examined..=examined + 1).contains(&pages.len()), "{clause} took {} pages", pages.len());
    }
}

#[test]
fn any_other_clause_filters_a_scan() {
    let server = server();
    for (clause, expected) in
        [("WHERE sk = 2", 3), ("WHERE pk = 'a' OR n = 10", 6), ("WHERE pk > 'a'", 8), ("", 12)]
    {
        let pages = server.pages(json!({"Statement": format!("SELECT * FROM things {clause}"), "Limit": 5}));
        assert_eq!((pages.len(), pages.concat().len()), (3, expected), "{clause}");
    }
}

#[test]
fn each_operator_and_function_tests_an_item() {
    let server = server();
    let more = json!({"t": true, "z": null, "l": [1, "x"], "m": {"k": {"it's": 1}}, "ss": {"SS": ["a", "b"]}, "b": {"B": "AQI="}});
    server.put(merged(item("a", 1), more));
    for (test, holds) in [
        ("n = 1e1 AND n = +10.0 AND n > -.5 AND n <= 10 AND n != 11", true),
        ("absent <> 1", true),
        ("n = '10'", false),
        ("n NOT BETWEEN 1 AND 10", false),
        ("n NOT IN [1, sk]", true),
        ("n = 1 AND n = 2 OR NOT n = 3", true),
        ("n = 1 AND (n = 2 OR NOT n = 3)", false),
        ("(n) = ((10))", true),
        ("t = TRUE AND z = null AND l = [1, 'x'] AND ss = <<'b', 'a'>> AND m = {'k': {'it''s': 1}}", true),
        ("l[1] = v AND m.k.\"it's\" = 1 AND m['k']['it''s'] = 1", true),
        ("absent IS MISSING AND z IS NOT MISSING AND z IS NULL AND absent IS NOT NULL", true),
        ("t IS BOOLEAN AND v IS STRING AND n IS NUMERIC AND b IS BLOB AND m IS TUPLE AND l IS LIST", true),
        ("n IS STRING", false),
        ("BEGINS_WITH(r, 'r4') AND contains(ss, 'a') AND contains(l, 1) AND contains(\"r\", '4a')", true),
        ("attribute_type(ss, 'SS') AND attribute_exists(m.k) AND attribute_not_exists(m.j)", true),
        ("size(b) = 2 AND SIZE(l) > size(v)", true),
        ("attribute_exists(n) = false", false),
    ] {
        let found = server.run(&format!("select sk from things where pk = 'a' and sk = 1 and ({test})"));
        assert_eq!(found.len(), usize::from(holds), "{test}");
    }
}

#[test]
fn a_selected_path_is_named_by_its_end() {
    let server = server();
    server.put(json!({"pk": "a", "sk": 1, "m": {"k": {"j": 1}, "l": [5, 6]}, "a\"b": 2}));
    for (columns, expected) in [
        ("sk, m.k.j, absent", json!({"sk": 1, "j": 1})),
        ("m.l[1], m['k'], \"a\"\"b\"", json!({"l[1]": 6, "k": {"j": 1}, "a\"b": 2})),
        ("absent", json!({})),
    ] {
        assert_eq!(
            server.run(&format!("SELECT {columns} FROM things WHERE pk = 'a' AND sk = 1")),
            [expected]
        );
    }
}

#[test]
fn an_index_is_read_in_its_own_order_and_shows_what_it_projects() {
    let server = server();
    let global = "SELECT * FROM \"things\".\"by-g\" WHERE g = ? AND r < ? ORDER BY r DESC";
    let pages = server.pages(json!({"Statement": global, "Parameters": ["odd", "r4b"], "Limit": 3}));
    assert_eq!(pages.iter().map(|page| keys(page)).collect::<Vec<_>>(), ["a1 c3 b3", "a3"]);
    assert_eq!(pages[1], [json!({"pk": "a", "sk": 3, "g": "odd", "r": "r2a", "n": 30})]);
    let local = "FROM things.by_r WHERE pk = 'b' AND begins_with(r, 'r1')";
    assert_eq!(server.run(&format!("SELECT * {local}")), [json!({"pk": "b", "sk": 4, "r": "r1b"})]);
    assert_eq!(server.run(&format!("SELECT v {local}")), [json!({"v": "x"})]);
    assert_eq!(server.run("SELECT n FROM things.\"by-g\" WHERE n = 10").len(), 3);
    let consistent = json!({"Statement": "SELECT * FROM things.\"by-g\"", "ConsistentRead": true});
    server.refuses("ExecuteStatement", consistent, "not supported on Global Secondary Indexes");
}

#[test]
fn a_read_of_whole_keys_ends_with_its_last_and_pays_for_each() {
    let server = server();
    let text = "SELECT * FROM things WHERE pk = 'a' AND sk IN [1, 2, 3]";
    assert_eq!(server.pages(json!({"Statement": text, "Limit": 1})).len(), 3);
    let page = server
        .ok("ExecuteStatement", json!({"Statement": text, "Limit": 2, "ReturnConsumedCapacity": "TOTAL"}));
    assert_eq!(page["ConsumedCapacity"], json!({"TableName": TABLE, "CapacityUnits": 1.0}));
    assert_eq!(page["LastEvaluatedKey"], json!({"pk": "a", "sk": 2}));
}

#[test]
fn a_token_serves_only_the_request_that_it_came_from() {
    let server = server();
    let body = json!({"Statement": "SELECT * FROM things WHERE pk = ?", "Parameters": ["a"], "Limit": 1});
    let token = server.ok("ExecuteStatement", body.clone())["NextToken"].take();
    let resumed = |more| merged(merged(body.clone(), json!({ "NextToken": token })), more);
    assert_eq!(keys(&server.pages(resumed(json!({"Limit": null}))).concat()), "a2 a3 a4");
    for (more, expected) in [
        (json!({"Parameters": ["b"]}), "NextToken does not match request"),
        (statement("SELECT n FROM things WHERE pk = ?"), "NextToken does not match request"),
        (statement("DELETE FROM things WHERE pk = ? AND sk = 1"), "NextToken does not match request"),
        (json!({"NextToken": "?"}), "Invalid NextToken"),
        (json!({"NextToken": token.as_str().unwrap()[..24]}), "Invalid NextToken"),
    ] {
        server.refuses("ExecuteStatement", resumed(more), expected);
    }
}

#[test]
fn a_read_that_the_service_would_not_plan_is_refused() {
    let server = server();
    let many = |count: u32| (0..count).map(|n| n.to_string()).collect::<Vec<_>>().join(", ");
    assert_eq!(server.run(&format!("SELECT * FROM things WHERE pk = 'a' AND sk IN [{}]", many(50))).len(), 4);
    for (rest, expected) in [
        ("things WHERE pk = 1", "should match its data type in table's schema: Key pk"),
        ("things WHERE pk = 1 AND sk > 'a'", "should match its data type in table's schema: Key sk"),
        ("things WHERE pk = ''", "cannot contain an empty string value"),
        ("things WHERE pk.x = 1", "Key attributes must be scalars"),
        ("things WHERE pk IN ['a', 'a']", "Overlapping conditions with range keys"),
        ("things WHERE pk = 'a' AND (sk <= 2 OR sk >= 2)", "Overlapping conditions with range keys"),
        (
            &format!("things WHERE pk IN ['a', 'b'] AND sk IN [{}]", many(26)),
            "Too many decomposed read operations",
        ),
        (&format!("things WHERE n IN [{}]", many(101)), "number of operands: 101"),
        ("things ORDER BY sk", "Must have WHERE clause"),
        ("things WHERE n = 1 ORDER BY sk", "at least one non-optional hash key condition"),
        (
            "things WHERE pk = 'a' ORDER BY n",
            "Attribute n in ORDER BY clause must be part of the primary key",
        ),
        ("things WHERE pk IN ['a', 'b'] ORDER BY sk", "Must have hash key in ORDER BY clause"),
        ("things.unknown_index", "The table does not have the specified index"),
        ("things.by_r WHERE pk = 'a' AND n = 1", "by_r does not project one or more filter attributes: [n]"),
        ("others", "ResourceNotFoundException"),
    ] {
        server.refuses("ExecuteStatement", statement(&format!("SELECT * FROM {rest}")), expected);
    }
    server.refuses(
        "ExecuteStatement",
        statement("SELECT w, n, v FROM things.\"by-g\""),
        "does not project [w, v]",
    );
}
