//! Compiles the C++ shims: for custom libraries, for TensorRT's threads, and a TensorRT adapter per header set.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::{env, fs};

const ADAPTER: &str = "src/foreign/tensorrt/adapter";
const UNPACKED: &str = ".deps/tensorrt";

/// Whether it is TensorRT-RTX, then major and minor version.
type Release = (bool, u32, u32);

fn main() {
    println!("cargo::rerun-if-changed=src/foreign/custom/shim.cpp");
    println!("cargo::rerun-if-changed={ADAPTER}");
    cc::Build::new()
        .cpp(true)
        .std("c++17")
        .file("src/foreign/custom/shim.cpp")
        .compile("custom_shim");
    cc::Build::new()
        .cpp(true)
        .std("c++17")
        .file(Path::new(ADAPTER).join("workers.cpp"))
        .compile("tensorrt_workers");

    let mut sets = BTreeMap::new();
    for folder in header_folders() {
        match release_of(&folder) {
            Some(release @ (rtx, major, minor)) if rtx || (major, minor) >= (8, 5) => {
                println!(
                    "cargo::rerun-if-changed={}",
                    folder.join("NvInferVersion.h").display()
                );
                sets.entry(release).or_insert(folder);
            }
            Some(_) => println!(
                "cargo::warning=TensorRT in {} is older than 8.5",
                folder.display()
            ),
            None => {}
        }
    }
    if sets.is_empty() {
        println!(
            "cargo::warning=No TensorRT headers found, so this build is CPU-only. Run `make setup`, \
             or set TENSORRT_INCLUDE."
        );
    }

    let (mut declarations, mut table) = (String::new(), String::new());
    for ((rtx, major, minor), folder) in sets {
        let name = format!(
            "rsinfer_{}_{major}_{minor}",
            if rtx { "rtx" } else { "trt" }
        );
        compile_adapter(&name, &folder, rtx);
        _ = writeln!(declarations, "static {name}: Api;");
        _ = writeln!(
            table,
            "Adapter {{ release: Release {{ rtx: {rtx}, major: {major}, minor: {minor} }}, api: &raw const {name} }},"
        );
    }
    let source = format!(
        "unsafe extern \"C\" {{ {declarations} }}\npub const ADAPTERS: &[Adapter] = &[{table}];\n"
    );
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("Cargo sets OUT_DIR"));
    fs::write(out.join("adapters.rs"), source).expect("OUT_DIR is writable");
}

/// In order of preference: named by the user, installed, unpacked by `make setup`.
fn header_folders() -> Vec<PathBuf> {
    println!("cargo::rerun-if-env-changed=TENSORRT_INCLUDE");
    let named = env::var_os("TENSORRT_INCLUDE").unwrap_or_default();
    let mut folders: Vec<_> = env::split_paths(&named).collect();
    let arch = env::var("CARGO_CFG_TARGET_ARCH").expect("Cargo sets the architecture");
    folders.push(format!("/usr/include/{arch}-linux-gnu").into());
    folders.extend(["/usr/include", "/usr/local/include"].map(PathBuf::from));

    // Watching a folder that does not exist would rebuild on every run.
    if fs::create_dir_all(UNPACKED).is_ok() {
        println!("cargo::rerun-if-changed={UNPACKED}");
    }
    let mut unpacked: Vec<_> = fs::read_dir(UNPACKED)
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.path())
        .collect();
    unpacked.sort();
    folders.extend(unpacked);
    folders
}

fn release_of(folder: &Path) -> Option<Release> {
    if !folder.join("NvOnnxParser.h").exists() {
        return None;
    }
    let text = fs::read_to_string(folder.join("NvInferVersion.h")).ok()?;
    let defines: BTreeMap<_, _> = text
        .lines()
        .filter_map(|line| {
            let mut words = line.strip_prefix("#define")?.split_whitespace();
            Some((words.next()?, words.next()?))
        })
        .collect();
    // Newer headers define the version through a second macro.
    let number = |name| {
        let value = defines.get(name)?;
        defines.get(value).unwrap_or(value).parse().ok()
    };
    Some((
        defines.contains_key("TRT_MAJOR_RTX"),
        number("NV_TENSORRT_MAJOR")?,
        number("NV_TENSORRT_MINOR")?,
    ))
}

fn compile_adapter(name: &str, headers: &Path, rtx: bool) {
    cc::Build::new()
        .cpp(true)
        .std("c++17")
        .include(Path::new(ADAPTER).join("include"))
        .flag(format!("-isystem{}", headers.display()))
        .flag("-Wno-deprecated-declarations")
        .define("ADAPTER", name)
        .define("IS_RTX", if rtx { "1" } else { "0" })
        // Inline functions differ between releases; under one name, the linker would merge them.
        .define("nvinfer1", format!("{name}_infer").as_str())
        .define("nvonnxparser", format!("{name}_onnx").as_str())
        .out_dir(Path::new(&env::var_os("OUT_DIR").expect("Cargo sets OUT_DIR")).join(name))
        .file(Path::new(ADAPTER).join("adapter.cpp"))
        .compile(name);
}
