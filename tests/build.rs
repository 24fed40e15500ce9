fn main() {
    // Cargo would not notice a new file in the folder that automod reads.
    println!("cargo::rerun-if-changed=tests/scenarios");
}
