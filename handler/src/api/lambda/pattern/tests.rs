use serde_json::{Value, json};

use super::Pattern;

fn matches(pattern: &Value, event: &Value) -> bool {
    Pattern::parse(&pattern.to_string()).unwrap().matches(event)
}

#[test]
fn each_test_takes_what_it_should_and_nothing_near_it() {
    for (test, taken, left) in [
        (json!("a"), json!(["a", ["b", "a"]]), json!(["A", "ab", {"a": 1}, []])),
        (json!(5), json!([5, 5.0]), json!(["5", 6])),
        (json!(null), json!([null]), json!(["", false])),
        (json!(true), json!([true]), json!(["true", false])),
        (json!({"exists": true}), json!([null, "", [1]]), json!([{"b": 1}, []])),
        (json!({"exists": false}), json!([{"b": 1}, []]), json!([null, 0])),
        (json!({"prefix": "ab"}), json!(["ab", "abc"]), json!(["Ab", "cab", 1])),
        (json!({"suffix": ".png"}), json!(["a.png"]), json!(["a.PNG", ".pngs"])),
        (json!({"prefix": {"equals-ignore-case": "éB"}}), json!(["Ébc"]), json!(["cÉb"])),
        (json!({"suffix": {"equals-ignore-case": ".png"}}), json!(["a.PNG"]), json!(["png"])),
        (json!({"equals-ignore-case": "Ann"}), json!(["aNN"]), json!(["Anna"])),
        (json!({"wildcard": "a*b*a"}), json!(["aba", "axbybza"]), json!(["a", "aa", "abab"])),
        (json!({"wildcard": "a\\*"}), json!(["a*"]), json!(["ab"])),
        (json!({"wildcard": "*"}), json!(["", "a"]), json!([1])),
        // A number in an item travels as text, which the service does not compare either.
        (json!({"numeric": [">", 0, "<=", 5]}), json!([0.1, 5]), json!([0, 5.1, "3"])),
        (json!({"numeric": ["=", 3e2]}), json!([300]), json!([301])),
        (json!({"cidr": "10.0.0.0/24"}), json!(["10.0.0.255"]), json!(["10.0.1.0", "::1", "x"])),
        (json!({"cidr": "2001:db8::/32"}), json!(["2001:db8::1"]), json!(["2001:db9::"])),
        (json!({"anything-but": "a"}), json!(["b", 1, ["a", "b"]]), json!(["a", [], {"b": 1}])),
        (json!({"anything-but": [1, 2]}), json!([3]), json!([1, 2.0])),
        (json!({"anything-but": {"prefix": ["a", "b"]}}), json!(["ca"]), json!(["ac", "b"])),
        (json!({"anything-but": {"wildcard": "*/lib/*"}}), json!(["/bin/a"]), json!(["/lib/a"])),
        (json!({"anything-but": {"equals-ignore-case": ["a"]}}), json!(["b"]), json!(["A"])),
    ] {
        for (values, expected) in [(taken, true), (left, false)] {
            for value in values.as_array().unwrap() {
                assert_eq!(
                    matches(&json!({"a": [test]}), &json!({"a": value})),
                    expected,
                    "{test} on {value}"
                );
            }
        }
    }
}

#[test]
fn patterns_nest_and_combine() {
    let event =
        json!({"name": "INSERT", "new": {"a.b": {"S": "x"}, "list": [{"p": 1, "q": 2}, {"p": 3, "q": 4}]}});
    for (pattern, expected) in [
        (json!({"name": ["MODIFY", "INSERT"], "new": {"a.b": {"S": ["x"]}}}), true),
        (json!({"name": ["MODIFY"], "new": {"a.b": {"S": ["x"]}}}), false),
        (json!({"new.a.b.S": ["x"]}), true),
        (json!({"new.list.p": [3]}), true),
        (json!({"new": {"list": {"p": [3], "q": [4]}}}), true),
        (json!({"new": {"list": {"p": [1], "q": [4]}}}), false),
        (json!({"old": {"a": {"S": [{"exists": false}]}}}), true),
        (json!({"old": {"a": [{"anything-but": "x"}]}}), false),
        (json!({"$or": [{"name": ["REMOVE"]}, {"new": {"$or": [{"c": [1]}, {"list": {"q": [2]}}]}}]}), true),
        (json!({"name": ["REMOVE"], "$or": [{"name": ["INSERT"]}, {"c": [1]}]}), false),
    ] {
        assert_eq!(matches(&pattern, &event), expected, "{pattern}");
    }
}

#[test]
fn a_faulty_pattern_is_refused_with_its_fault() {
    let deep = format!("{}[1]{}", r#"{"a":"#.repeat(500), "}".repeat(500));
    for (pattern, fault) in [
        ("", "not JSON"),
        (&deep, "not JSON"),
        ("[]", "JSON object"),
        ("{}", "Empty objects"),
        (r#"{"a":[]}"#, "Empty arrays"),
        (r#"{"a":"b"}"#, "an object or an array"),
        (r#"{"a":[["b"]]}"#, "must not hold a list"),
        (r#"{"a":[{"regex":"b"}]}"#, "Unrecognized match type regex"),
        (r#"{"a":[{"prefix":"b","suffix":"c"}]}"#, "exactly one"),
        (r#"{"a":[{"prefix":1}]}"#, "prefix does not take"),
        (r#"{"a":[{"exists":"true"}]}"#, "exists does not take"),
        (r#"{"a":[{"numeric":[">",5,"<",1]}]}"#, "numeric takes"),
        (r#"{"a":[{"numeric":["<",1,">",5]}]}"#, "numeric takes"),
        (r#"{"a":[{"cidr":"10.0.0.0/33"}]}"#, "not a CIDR block"),
        (r#"{"a":[{"wildcard":"a**"}]}"#, "Consecutive"),
        (r#"{"a":[{"wildcard":"a\\b"}]}"#, "Invalid escape"),
        (r#"{"a":[{"anything-but":{"exists":true}}]}"#, "does not take"),
        (r#"{"$or":[{"a":[1]}]}"#, "two or more"),
    ] {
        let error = Pattern::parse(pattern).unwrap_err();
        assert!(error.contains(fault), "{pattern:.50}: {error}");
    }
}
