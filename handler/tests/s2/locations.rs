//! Locations, which the setting `locations` names.

use serde_json::json;

use crate::client::Server;

#[test]
fn there_is_one_location_unless_the_setting_names_others() {
    let server = Server::with_settings(&[]);
    let local = json!({
        "name": "local",
        "is_private": false,
        "storage_classes": ["standard", "express"],
        "default_storage_class": "express",
    });
    assert_eq!(server.get("/locations").expect(200), json!([local]));
    assert_eq!(server.get("/locations/default").expect(200), local);
}

#[test]
fn a_basin_gets_the_default_of_its_day_and_never_moves() {
    let mut server = Server::with_settings(&[("locations", "here,there")]);
    for (line, body, outcome) in [
        ("PUT /basins/basin-01", json!({}), "201"),
        ("PUT /locations/default", json!("there"), "200"),
        ("PUT /locations/default", json!("nowhere"), "422 invalid"),
        ("PUT /locations/default", json!("no where"), "400 bad_json"),
        ("PUT /basins/basin-01", json!({}), "200"),
        ("PUT /basins/basin-01", json!({ "location": "there" }), "422 invalid"),
        ("PUT /basins/basin-02", json!({}), "201"),
        ("POST /basins", json!({ "basin": "basin-03", "location": "here" }), "201"),
        ("POST /basins", json!({ "basin": "basin-04", "location": "nowhere" }), "422 invalid"),
    ] {
        assert_eq!(server.call(line, body.clone()).outcome(), outcome, "{line} {body}");
    }
    assert_eq!(server.get("/basins").names("basins", "location"), ["here", "there", "here"]);
    server.0.settings.locations.pop();
    assert_eq!(server.get("/locations/default").expect(200)["name"], "here");
}
