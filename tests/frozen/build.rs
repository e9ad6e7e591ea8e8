use std::time::Duration;

use avior_build::{Builder, Options};

fn main() {
    let _plain: fn() = avior_build::build;
    let options = Options::new()
        .target("ethos-u55-64")
        .config("vela.ini")
        .system_config("Frozen")
        .memory_mode("Frozen")
        .optimise("Size")
        .arena_cache_size(65536)
        .sram_budget(32768)
        .flash_budget(65536)
        .latency_budget(Duration::from_millis(5))
        .link_section(".rodata.frozen")
        .self_test(true);
    let _unused = Builder::new().model("models/*.avior").options(Options::new().board("himax-we2"));
    Builder::new().options_for("language", options).build();
}
