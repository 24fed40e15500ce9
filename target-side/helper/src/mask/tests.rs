use std::collections::HashSet;
use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, URL_SAFE_NO_PAD};
use hookgate_config::SecretSettings;
use hookgate_config::masking::{shapes, vocabulary};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::entries::entries;
use super::known::Origin;
use super::*;

const VALUE: &str = "p@ss/w0rd \"é\"+EXAMPLE?";
const KEY: &str = "-----BEGIN PRIVATE KEY-----
EXAMPLEBADANBgkqhkiG9w0BAQEFAASCBKcwggSjAgEAAoIBAQC7VJTUt9Us8cKj
EXAMPLEiWA4R4/M2bS1GB4t7NXp98C3SC6dVMvDuictGeurT8jNbvJZHtCSuYEvu
EXAMPLE0Ag==
-----END PRIVATE KEY-----
";

fn knowing(env: &str) -> Arc<Masker> {
    let origin = Origin { name: ".env".into(), entries: entries(".env", env), is_for_secrets: true };
    Arc::new(Masker::new(&[origin], HashSet::new(), &SecretSettings::default()))
}

fn masked(masker: &Masker, text: &str) -> String {
    String::from_utf8(masker.masked(text.as_bytes())).unwrap()
}

fn first_label(masker: &Masker, text: &str) -> String {
    masker.hits(text.as_bytes()).first().map(|hit| hit.label.to_string()).unwrap_or_default()
}

#[test]
fn each_shape_fits_its_examples() {
    let masker = knowing("");
    for shape in shapes() {
        assert!(!shape.matches.is_empty() && !shape.ignores.is_empty(), "{}", shape.id);
        for text in &shape.matches {
            assert_eq!(first_label(&masker, text), shape.id, "{text}");
        }
        shape.ignores.iter().for_each(|text| assert_eq!(&masked(&masker, text), text));
    }
}

#[test]
fn a_key_gives_a_random_value_away_and_no_other() {
    let (masker, examples) = (knowing(""), &vocabulary().examples);
    for line in &examples.masked_lines {
        let once = masked(&masker, line);
        assert!(!once.contains("EXAMPLE") && !once.contains("x9Lw"), "{once}");
        assert_eq!(masked(&masker, &once), once);
    }
    examples.untouched_lines.iter().for_each(|line| assert_eq!(&masked(&masker, line), line));
}

#[test]
fn a_known_value_is_found_in_each_encoding() {
    let masker = knowing(&format!("DB_PASSWORD='{VALUE}'"));
    let mut texts = vec![
        VALUE.to_owned(),
        "p%40ss%2Fw0rd%20%22%C3%A9%22%2BEXAMPLE%3F".into(),
        "p%40ss%2fw0rd%20%22%c3%a9%22%2bEXAMPLE%3f".into(),
        "p%40ss%2Fw0rd+%22%C3%A9%22%2BEXAMPLE%3F".into(),
        r#"p@ss/w0rd \"\u00e9\"+EXAMPLE?"#.into(),
        serde_json::to_string(VALUE).unwrap(),
    ];
    for before in 0..60 {
        let plain = format!("{}{VALUE}\n", "?".repeat(before));
        let lines: Vec<_> = STANDARD.encode(&plain).as_bytes().chunks(76).map(<[u8]>::to_vec).collect();
        texts.extend([URL_SAFE_NO_PAD.encode(&plain), String::from_utf8(lines.join(&b'\n')).unwrap()]);
    }
    for text in texts {
        assert_eq!(first_label(&masker, &text), "DB_PASSWORD in .env", "{text}");
    }
}

#[test]
fn ordinary_values_of_a_secret_file_stay() {
    let env = "PORT=3000\nDEBUG=true\nHOST=localhost\nNODE_ENV=production\nDB_NAME=webshop\nDB_PASSWORD=webshop\n\
        REVISION=3f786850e387550fdab836ed7e6dc881de23001b\nURL=https://example.com/v1/items\nTOKEN_TTL=3600\n";
    let text = masked(&knowing(env), env);
    assert_eq!(text.replace(&mark::mark("DB_PASSWORD in .env"), "webshop"), env);
    assert!(!text.contains("PASSWORD=webshop"));
}

#[test]
fn a_short_value_counts_only_as_a_whole_word() {
    let masker = knowing("PASSWORD=hunter2");
    assert_eq!(masked(&masker, "hunter25 ahunter2"), "hunter25 ahunter2");
    assert!(!masked(&masker, "-p hunter2, \\nhunter2").contains("hunter2"));
}

#[test]
fn a_private_key_loses_its_body_and_keeps_its_lines() {
    let numbered: String = KEY.lines().zip(1..).map(|(line, number)| format!("keys/a.txt:{number}:{line}\n")).collect();
    for text in [KEY.to_owned(), KEY.replace('\n', "\\n"), KEY.replace('\n', "\r\n+"), numbered] {
        let result = masked(&knowing(""), &text);
        assert!(!result.contains("XAMPLE") && result.contains("-----END"), "{result}");
        assert_eq!(result.lines().count(), text.lines().count());
    }
}

#[test]
fn the_end_of_a_private_key_gives_its_body_away() {
    let result = masked(&knowing(""), KEY.split_once('\n').unwrap().1);
    assert!(!result.contains("XAMPLE"), "{result}");
}

#[test]
fn a_secret_is_picked_from_a_value_that_holds_more() {
    for (entry, secret) in [
        ("DB=Server=db;User Id=sa;Password=Harbor!22;", "Harbor!22"),
        ("DB=jdbc:postgresql://db/shop?user=app&password=Spring24", "Spring24"),
        ("DSN=shop:Velvet-Rope3@tcp(db:3306)/shop?parseTime=true", "Velvet-Rope3"),
        ("APP_KEY=mysupersecretkey", "mysupersecretkey"),
        ("MNEMONIC=\"ripple obey canal\"", "ripple obey canal"),
        ("COSMOS_PRIMARY_KEY=EXAMPLE7hQ2x9Lw4Zp", "EXAMPLE7hQ2x9Lw4Zp"),
        ("ADMIN_PASSWORD=[Zq8Lm3Xv7Rt2Kp9W]", "[Zq8Lm3Xv7Rt2Kp9W]"),
        ("DB_PASSWORD=739204", "DB_PASSWORD: 739204"),
    ] {
        assert_ne!(masked(&knowing(entry), secret), secret);
    }
    let text = "import bcrypt # at 739204";
    assert_eq!(masked(&knowing("PASSWORD_HASHER=bcrypt\nDB_PASSWORD=739204"), text), text);
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 64, rng_seed: RngSeed::Fixed(15), failure_persistence: None, ..Default::default() })]

    #[test]
    fn where_a_stream_is_cut_makes_no_difference(size in 1..400_usize, padding in 0..70_000_usize) {
        let masker = knowing(&format!("DB_PASSWORD='{VALUE}'"));
        let wrapped = STANDARD.encode(format!("{}{VALUE}", "x".repeat(45 + size % 9)));
        let (first, second) = wrapped.split_at(76);
        let examples = vocabulary().examples.masked_lines.join("\n");
        let text = format!("{}{VALUE}\n{KEY}{first}\n{second}\n{examples}", "- ".repeat(padding * (size % 4 / 3) / 2));
        let mut stream = MaskedStream::new(masker.clone());
        let mut pieces: Vec<u8> = text.as_bytes().chunks(size).flat_map(|piece| stream.push(piece)).collect();
        pieces.extend(stream.finish());
        prop_assert_eq!(String::from_utf8(pieces).unwrap(), masked(&masker, &text));
    }

    #[test]
    fn any_known_value_is_found_at_any_place(value in "[a-z][A-Z][0-9][a-zA-Z0-9]{3,40}", before in 0..20_usize) {
        let text = format!("{}{value}", " ".repeat(before));
        let expected = " ".repeat(before) + &mark::mark("TOKEN in .env");
        prop_assert_eq!(masked(&knowing(&format!("TOKEN={value}")), &text), expected);
    }
}
