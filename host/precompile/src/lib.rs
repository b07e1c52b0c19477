//! For build scripts: builds a component of this workspace, and compiles it to machine code.
//!
//! The host thus starts at once and carries no compiler.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, ensure};

const WASM_TARGET: &str = "wasm32-wasip2";

/// Builds `package`, whose library is named `lib`, and leaves `<lib>.cwasm` in `OUT_DIR`.
///
/// `sources` are the package's files and folders, from the root of the workspace, which is the folder above
/// the build script's. A failure ends the build script with one line.
pub fn component(package: &str, lib: &str, sources: &[&str]) {
    // Relative, so that a copied `target` folder does not lead back to the checkout it was built in.
    let root = Path::new("..");
    for source in sources.iter().chain(&["wit", "Cargo.toml", "Cargo.lock"]) {
        println!("cargo::rerun-if-changed={}", root.join(source).display());
    }
    if let Err(error) = build(root, package, lib) {
        println!("cargo::error={error:#}");
        std::process::exit(0);
    }
}

fn build(root: &Path, package: &str, lib: &str) -> Result<()> {
    require_wasm_target()?;
    let out_dir = PathBuf::from(env::var_os("OUT_DIR").context("this is not a build script")?);
    let target_dir =
        env::var_os("TAILRACE_COMPONENT_TARGET_DIR").map_or_else(|| out_dir.clone(), PathBuf::from);
    let output = Command::new(env::var_os("CARGO").unwrap_or_else(|| "cargo".into()))
        .args(["build", "--package", package, "--target", WASM_TARGET, "--profile", "component"])
        .arg("--target-dir")
        .arg(&target_dir)
        .current_dir(root)
        // These belong to the outer build, which is for another target and may be a lint run.
        .env_remove("CARGO_ENCODED_RUSTFLAGS")
        .env_remove("RUSTC_WORKSPACE_WRAPPER")
        .env_remove("CARGO_BUILD_TARGET")
        .output()
        .context("cannot run cargo")?;
    if !output.status.success() {
        String::from_utf8_lossy(&output.stderr).lines().for_each(|line| println!("cargo::warning={line}"));
        anyhow::bail!("{package} does not build for {WASM_TARGET}");
    }
    let wasm = fs::read(target_dir.join(WASM_TARGET).join("component").join(format!("{lib}.wasm")))?;
    Ok(fs::write(out_dir.join(format!("{lib}.cwasm")), precompile(&wasm)?)?)
}

fn require_wasm_target() -> Result<()> {
    let output = Command::new(env::var_os("RUSTC").unwrap_or_else(|| "rustc".into()))
        .args(["--print", "target-libdir", "--target", WASM_TARGET])
        .output()
        .context("cannot run rustc")?;
    let installed = Path::new(String::from_utf8_lossy(&output.stdout).trim()).is_dir();
    ensure!(installed, "the Wasm target is missing: run `rustup target add {WASM_TARGET}` and try again");
    Ok(())
}

/// The engine that loads the result needs the same settings: see `tailrace::runtime::engine`.
#[allow(unsafe_code, reason = "the engine checks at load that the processor has these features")]
fn precompile(wasm: &[u8]) -> Result<Vec<u8>> {
    let target = env::var("TARGET")?;
    let mut config = wasmtime::Config::new();
    config.epoch_interruption(true);
    if env::var("OPT_LEVEL")? == "0" {
        config.cranelift_opt_level(wasmtime::OptLevel::None);
        config.cranelift_regalloc_algorithm(wasmtime::RegallocAlgorithm::SinglePass);
    }
    // Naming the target keeps this machine's own features out, so that the binary runs on others.
    config.target(&target)?;
    if target.starts_with("x86_64") {
        for feature in ["has_sse3", "has_ssse3", "has_sse41", "has_sse42", "has_popcnt"] {
            unsafe { config.cranelift_flag_enable(feature) };
        }
    }
    Ok(wasmtime::Engine::new(&config)?.precompile_component(wasm)?)
}
