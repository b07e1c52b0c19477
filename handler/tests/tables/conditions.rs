//! Condition expressions: what holds, what is refused, and the bounds on all expressions.

use serde_json::{Value, json};

use crate::client::*;
use crate::turns::Random;

fn server() -> Server {
    let server = Server::simple();
    server.put(json!({
        "pk": "a", "s": "hello", "n": 10, "b": {"B": "AAH/"}, "t": true, "z": null,
        "ss": {"SS": ["x", "he"]}, "ns": {"NS": ["2", "10"]},
        "l": [2, "he", {"n": 10}], "m": {"l": [[10]], "s": "he"},
    }));
    server
}

/// An update that changes nothing, on this condition.
fn guarded(condition: &str) -> Value {
    let values = json!({
        ":2": 2, ":3": 3, ":5": 5, ":10": {"N": "1e1"}, ":he": "he", ":ell": "ell", ":text10": "10", ":SS": "SS",
        ":b0": {"B": "AA=="}, ":b1": {"B": "Af8="}, ":t": true, ":z": null,
        ":ss": {"SS": ["he", "x"]}, ":map": {"n": 10},
    });
    using(&values, json!({"Key": {"pk": "a"}, "ConditionExpression": condition}))
}

#[test]
fn each_operator_and_function_gives_the_right_answer() {
    let server = server();
    #[rustfmt::skip]
    let holding = [
        "n = :10", "n <> :text10", "n > :2", ":2 < n", "n >= :10", "n <= :10", "s > :he", "b > :b0", "b < :b1",
        "t = :t", "z = :z", "ss = :ss", "l[2] = :map", "absent <> :2", "n = l[2].n", "m.l[0][0] = n",
        "n BETWEEN :2 AND :10", "n between l[0] and :10", "n IN (:he, :10)", "m.s IN (s, l[1])",
        "attribute_exists(z)", "attribute_not_exists(m.l[1])", "attribute_not_exists(s.x)",
        "attribute_type(ss, :SS)", "begins_with(s, :he)", "begins_with(s, m.s)", "begins_with(b, :b0)",
        "contains(s, :ell)", "contains(b, :b1)", "contains(ss, :he)", "contains(ns, :10)", "contains(l, :map)",
        "size(s) = :5", "size(b) = :3", "size(ss) = :2", "size(l) = :3", "size(m) < size(l)",
        "NOT absent = :2", "NOT (NOT n = :10)", "n = :10 OR n = :2 AND n = :3", "NOT n = :10 OR t = :t",
        "(n) = (:10)", "((n = :2) OR (n = :10)) AND (t = :t)", "\tn\n=:10 ",
    ];
    #[rustfmt::skip]
    let failing = [
        "n = :text10", "n <> :10", "n < :2", "n > :he", "n <= :he", "absent = :z", "absent < :2", "absent = other1",
        "n BETWEEN :2 AND :5", "s BETWEEN :2 AND :10", "n IN (:2, :text10)", "absent IN (:z)",
        "attribute_exists(l[3])", "attribute_not_exists(z)", "attribute_type(ns, :SS)", "begins_with(s, :ell)",
        "begins_with(n, :text10)", "contains(ss, :ell)", "contains(ns, :text10)", "contains(m, :he)",
        "size(n) >= :2", "size(absent) < :2", "(n = :10 OR n = :2) AND n = :3", "NOT n = :2 AND n = :3",
    ];
    for condition in holding {
        assert_eq!(server.call("UpdateItem", guarded(condition)), Ok(json!({})), "{condition}");
    }
    for condition in failing {
        server.refuses("UpdateItem", guarded(condition), FAILED);
    }
}

#[test]
fn a_faulty_condition_is_refused_with_its_reason() {
    let server = server();
    for (condition, expected) in [
        ("", "The expression can not be empty;"),
        ("n =", r#"Syntax error; token: "<EOF>", near: "=""#),
        ("n == :2", r#"Syntax error; token: "=", near: "== :2""#),
        ("n = 2", r#"Syntax error; token: "2""#),
        ("n", "Syntax error"),
        ("(n = :2", "Syntax error"),
        ("l[-1] = :2", "Syntax error"),
        ("é = :2", r#"Syntax error; token: "é""#),
        ("name = :2 AND", "Syntax error"),
        ("m.Name = :2", "Attribute name is a reserved keyword; reserved keyword: Name"),
        (
            "#n = :2",
            "An expression attribute name used in the document path is not defined; attribute name: #n",
        ),
        ("n = :9", "An expression attribute value used in expression is not defined; attribute value: :9"),
        ("((n = :2))", "The expression has redundant parentheses;"),
        ("Size(s) = :2", "Invalid function name; function: Size"),
        ("size(s)", "The function is not allowed to be used this way in an expression; function: size"),
        ("if_not_exists(n, :2) = :2", "The function is not allowed in a condition expression"),
        ("begins_with(s)", "Incorrect number of operands for operator or function"),
        ("begins_with(s, :2)", "Incorrect operand type for operator or function"),
        (
            "n < :t",
            "Incorrect operand type for operator or function; operator or function: <, operand type: BOOL",
        ),
        ("attribute_exists(:2)", "Operator or function requires a document path"),
        ("attribute_type(s, :he)", "Invalid attribute type name found; type: he"),
        ("n = n", "The first operand must be distinct from the remaining operands"),
        ("n BETWEEN :10 AND :2", "The BETWEEN operator requires upper bound to be greater than or equal to"),
        ("n BETWEEN :2 AND :he", "The BETWEEN operator requires same data type"),
        ("l[9999999999] = :2", "List index is not within the allowable range"),
    ] {
        server.refuses("UpdateItem", guarded(condition), &format!("Invalid ConditionExpression: {expected}"));
    }
}

#[test]
fn each_bound_admits_its_limit_and_no_more() {
    let server = server();
    type Build = fn(usize) -> String;
    let bounds: [(usize, Build, &str); 5] = [
        (
            4096,
            |bytes| format!("{:bytes$}", "n = :10"),
            "Expression size has exceeded the maximum allowed size",
        ),
        (150, |terms| vec!["n = :10"; terms].join(" OR "), "too many operators; operator count: 301"),
        (100, |choices| format!("n IN ({})", vec![":10"; choices].join(",")), "too many operands"),
        (32, |levels| format!("{} <> :2", vec!["m"; levels].join(".")), "path has too many nesting levels"),
        (
            80,
            |pairs| format!("{}n = :10", "NOT NOT ".repeat(pairs)),
            "expression has too many nesting levels",
        ),
    ];
    for (limit, build, expected) in bounds {
        server.ok("UpdateItem", guarded(&build(limit)));
        server.refuses("UpdateItem", guarded(&build(limit + 1)), expected);
    }
    for opening in ["(", "size(", "n IN (("] {
        server.refuses("UpdateItem", guarded(&opening.repeat(4096 / opening.len())), "Invalid Condition");
    }
    let bracketed = (1..150).fold("n = :10".to_owned(), |inner, _| format!("({inner} AND n = :10)"));
    server.ok("UpdateItem", guarded(&bracketed));
}

#[test]
fn placeholders_must_be_well_formed_and_all_used() {
    let server = server();
    for (more, expected) in [
        (
            json!({"ExpressionAttributeValues": {":v": 1}}),
            "ExpressionAttributeValues unused in expressions: keys: {:v}",
        ),
        (
            json!({"ExpressionAttributeNames": {"#a": "a", "#b": "b"}}),
            "Names unused in expressions: keys: {#a, #b}",
        ),
        (json!({"ExpressionAttributeValues": {}}), "ExpressionAttributeValues must not be empty"),
        (json!({"ExpressionAttributeNames": {"a": "a"}}), r#"contains invalid key: Syntax error; key: "a""#),
        (json!({"ExpressionAttributeNames": {"#a": ""}}), "contains invalid value: Empty attribute name"),
        (json!({"ExpressionAttributeValues": {":v": {"N": "x"}}}), "numeric value: x for key :v"),
        (
            json!({"ConditionExpression": null, "ExpressionAttributeValues": {":v": 1}}),
            "ExpressionAttributeValues can only be specified when using expressions",
        ),
    ] {
        server.refuses("UpdateItem", merged(guarded("attribute_exists(pk)"), more), expected);
    }
}

#[test]
fn any_mix_of_not_and_or_means_what_its_brackets_would() {
    /// A condition with as few brackets as it needs where operators bind at least `tightness`, and its truth.
    fn build(random: &mut Random, depth: u32, tightness: u64) -> (String, bool) {
        let binding = if depth == 0 { 3 } else { random.below(4) };
        if binding == 3 {
            let (text, truth) = random.pick(&[("n = :10", true), ("n = :2", false)]);
            return (text.into(), truth);
        }
        let [(left, a), (right, b)] = [(); 2].map(|()| build(random, depth - 1, binding));
        let (text, truth) = match binding {
            0 => (format!("{left} OR {right}"), a || b),
            1 => (format!("{left} AND {right}"), a && b),
            _ => (format!("NOT {left}"), !a),
        };
        (if binding < tightness { format!("({text})") } else { text }, truth)
    }
    let (server, mut random) = (server(), Random(0));
    for _ in 0..500 {
        let (condition, truth) = build(&mut random, 5, 0);
        let error = server.call("UpdateItem", guarded(&condition)).err();
        assert_eq!(error.as_ref().map(describe), (!truth).then(|| FAILED.into()), "{condition}");
    }
}
