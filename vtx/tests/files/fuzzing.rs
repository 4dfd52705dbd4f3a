//! Inputs that fuzzing once found to crash still do not.

#[path = "../../../fuzz/lib.rs"]
mod targets;

#[test]
fn regression_inputs_pass_their_targets() {
    let root = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("../fuzz/regressions");
    type Target = fn(&[u8]);
    let all: [(&str, Target); 4] = [
        ("file", targets::file),
        ("ipc", targets::ipc),
        ("variant", targets::variant),
        ("path", targets::path),
    ];
    for (name, target) in all.into_iter().filter(|(name, _)| root.join(name).exists()) {
        for input in std::fs::read_dir(root.join(name)).unwrap() {
            let path = input.unwrap().path();
            eprintln!("{}", path.display());
            target(&std::fs::read(path).unwrap());
        }
    }
}
