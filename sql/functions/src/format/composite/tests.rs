use tidewell_data::{Column, Env, NamedType, RecordType, Type};

use crate::format::{parse, read_binary, write_binary};

#[test]
fn binary_forms_are_those_of_postgresql() {
    let named = Some(NamedType { name: "pair".into(), oid: 20_000, modifiers: Vec::new() });
    let fields = vec![("n".into(), Type::Int4), ("s".into(), Type::Text)];
    let pair = Type::Record(RecordType { named, fields }.into());
    for (text, ty, expected) in [
        ("{}", Type::Text.array(), "000000000000000000000019"),
        (
            "[0:1]={7,NULL}",
            Type::Int2.array(),
            "0000000100000001000000150000000200000000000000020007ffffffff",
        ),
        ("(1,a)", pair.clone(), "00000002000000170000000400000001000000190000000161"),
        ("(,)", pair, "0000000200000017ffffffff00000019ffffffff"),
    ] {
        let (env, mut bytes, mut read) = (Env::default(), Vec::new(), Column::default());
        let value = parse(text.as_bytes(), &ty, &env).unwrap();
        write_binary(value.datum(), &ty, &env, &mut bytes);
        assert_eq!(bytes.iter().map(|byte| format!("{byte:02x}")).collect::<String>(), expected);
        for cut in 0..bytes.len() {
            assert!(
                read_binary(&bytes[..cut], &ty, &env, &mut read).is_err(),
                "{text} cut at {cut}"
            );
        }
        read_binary(&bytes, &ty, &env, &mut read).unwrap();
        assert_eq!(read.iter().collect::<Vec<_>>(), [value.datum()]);
    }
}
