//! Tests.
#[test]
fn tmp() {
    for f in ["prajs-list","vitrina","bitrix"] {
    let s = std::fs::read_to_string(format!("/work/shared/conformance/article/{f}.bsl")).unwrap();
    let r = crate::compile(&s, f, &[("Ключ".into(),"k".into())].into()).unwrap_or_else(|e| panic!("{e}"));
    println!("{}\n{}", r[0], crate::export(&r[0], &crate::Schemas::built_in()));
    }
}
