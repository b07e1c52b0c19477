//! How statements may be spelled, what is refused before any table is looked up, and the parser's bounds.

use super::*;

#[test]
fn a_statement_means_the_same_however_it_was_saved() {
    let server = server();
    for text in [
        "\u{feff}SELECT *\r\nFROM things -- all of it\r\nWHERE pk = 'a'\r\n\tAND sk = 1;\r\n\r\n",
        "/* one */select*from\"things\"where\"pk\"='a'and(sk=1)-- no end of line",
    ] {
        assert_eq!(server.run(text), [item("a", 1)]);
    }
}

#[test]
fn a_faulty_statement_is_refused_with_its_reason() {
    let server = Server::empty();
    let select = |clause: &str| format!("SELECT * FROM things WHERE {clause}");
    let update = |actions: &str| format!("UPDATE things {actions} WHERE pk = 'a'");
    let insert = |value: &str| format!("INSERT INTO things VALUE {{'pk': 'a', 'v': {value}}}");
    for (text, expected) in [
        ("SELCT * FROM things".into(), "can't be processed: Expected data manipulation"),
        ("SELECT * FROM things; SELECT * FROM things".into(), "Unexpected token after expression"),
        ("SELECT * FROM things t".into(), "Aliasing is not supported"),
        ("SELECT * FROM things\n LIMIT 1".into(), "Unsupported clause: LIMIT at 2:2:5"),
        ("SELECT COUNT(*) FROM things".into(), "Unexpected path component at 1:8:5"),
        ("SELECT m.k, k FROM things".into(), "Duplicate identifiers in select clause: k"),
        ("SELECT m, m.k FROM things".into(), "Two document paths overlap"),
        ("SELECT * FROM a.b.c".into(), "at most 2 components"),
        ("SELECT * FROM \"no!\"".into(), "Table name should be within the length [3, 255]"),
        ("DELETE FROM things.by_r".into(), "This operation is not supported on an index"),
        ("DELETE FROM WHERE pk = 'a'".into(), "Expected identifier for simple path"),
        ("DELETE FROM things RETURNING ALL NEW *".into(), "Only RETURNING ALL OLD * is allowed in DELETE"),
        ("INSERT INTO things VALUES ('a')".into(), "Inserting multiple items in a single statement"),
        (select(""), "Unexpected term"),
        (select("pk = 'a' AND"), "Missing right-hand side expression of infix operator"),
        (select("pk = 'a"), "Statement wasn't well formed"),
        (select("pk = ‘a’"), "Statement wasn't well formed"),
        (select("(pk = 'a'"), "Expected RIGHT_PAREN"),
        (select("active"), "must contain an expression that resolves to a boolean"),
        (select("value = 1"), "Unexpected keyword"),
        (select("m.inner = 1"), "Invalid path dot component"),
        (select("\"\" = 1"), "Path component cannot be an empty string"),
        (select("l[-1] = 1"), "List index is not within the allowable range; index: [-1] at 1:31:1"),
        (select("n + 1 = 2"), "Unsupported operator in Condition Expression. Operator: +"),
        (select("v LIKE 'x%'"), "Operator: LIKE"),
        (select("n < true"), "operator or function: <, operand type: BOOL"),
        (select("n BETWEEN 2 AND 1"), "upper bound to be greater than or equal to lower bound"),
        (select("n IN []"), "at least one member"),
        (select("n IS INT"), "Unsupported data type for IS operator"),
        (select("upper(v) = 'X'"), "Unrecognized function: upper at 1:28:5"),
        (select("attribute_type(v, w)"), "operator or function: attribute_type"),
        (select("contains(v)"), "number of operands: 1"),
        (update(""), "Expected data manipulation"),
        (update("SET m = 1 REMOVE m.k"), "Two document paths overlap"),
        (update("SET n = n * 2"), "Unsupported operator in Update Expression. Operator: *"),
        (update("SET n = n + 'a'"), "operator or function: +, operand type: S"),
        (
            update("SET a = set_add(b, <<1>>)"),
            "The first argument to SET_ADD must equal the assignment value at 1:23:7",
        ),
        (
            update("SET a = set_delete(a, [1])"),
            "The second argument to SET_DELETE must be a value with type SET",
        ),
        (insert("{'l': [1, 1e126]}"), "magnitude larger than supported range under root.l[1]"),
        (insert("[?]"), "Unsupported data type: Parameter under key root[0]"),
        (insert("\"text\""), "Unsupported data type: Id under key root"),
        (insert("<<>>"), "Empty bags are not supported"),
        (insert("<<1, 'a'>>"), "either numbers or strings"),
        (insert("<<1, 1.0>>"), "contains duplicates"),
        (insert("1, 'v': 2"), "Duplicate keys in tuple: v"),
        (insert("1") + " RETURNING ALL OLD *", "RETURNING is not supported in INSERT"),
    ] {
        server.refuses("ExecuteStatement", statement(&text), expected);
    }
}

#[test]
fn each_bound_admits_its_limit_and_no_more() {
    fn within(opening: &str, inner: &str, closing: &str, count: usize) -> String {
        format!("{}{inner}{}", opening.repeat(count), closing.repeat(count))
    }
    fn select(clause: &str) -> String {
        format!("SELECT * FROM things WHERE {clause}")
    }
    fn set(value: &str) -> String {
        format!("UPDATE things SET w = {value} WHERE pk = 'a' AND sk = 1")
    }
    type Build = fn(usize) -> String;
    let bounds: [(usize, Build, &str); 9] = [
        (8192, |len| format!("{:len$}", "SELECT * FROM things"), "less than or equal to 8192"),
        (
            299,
            |count| select(&format!("{}n = 1", "NOT ".repeat(count % 2) + &"n = 1 OR ".repeat(count / 2))),
            "too many operators",
        ),
        (160, |count| select(&within("(", "pk = 'a'", ")", count)), "too many nesting levels"),
        (160, |count| select(&within("NOT ", "n = 1", "", count)), "too many nesting levels"),
        (32, |count| select(&format!("n = {}", within("(", "1", ")", count))), "too many nesting levels"),
        (32, |count| select(&format!("m{} = 1", ".m".repeat(count - 1))), "too many nesting levels"),
        (32, |count| set(&within("if_not_exists(w, ", "1", ")", count)), "too many nesting levels"),
        (32, |count| set(&within("", "1", " + 1", count)), "too many nesting levels"),
        (31, |count| set(&within("[", "1", "]", count)), "Nesting Levels have exceeded"),
    ];
    let server = server();
    for (limit, build, expected) in bounds {
        server.run(&build(limit));
        server.refuses("ExecuteStatement", statement(&build(limit + 1)), expected);
    }
    for opening in ["(", "[", "{'a':", "size(", "NOT(", "-"] {
        for text in [select(&format!("n = {}", opening.repeat(1500))), set(&opening.repeat(1500))] {
            server.refuses("ExecuteStatement", statement(&text), "");
        }
    }
}
