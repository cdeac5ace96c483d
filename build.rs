//! Compiles the C++ shims.

fn main() {
    println!("cargo::rerun-if-changed=src/custom/shim.cpp");
    cc::Build::new()
        .cpp(true)
        .std("c++17")
        .file("src/custom/shim.cpp")
        .compile("custom_shim");
}
