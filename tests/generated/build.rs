use avior_build::{Builder, Options};

fn main() {
    let limits = Options::new().sram_budget(1 << 20);
    let dedicated = Options::new().board("nxp-imx93").link_section(".rodata.models");
    Builder::new()
        .options(limits)
        .options_for("dedicated", dedicated)
        .options_for("u85", Options::new().target("ethos-u85-1024"))
        .options_for("alif", Options::new().board("alif-ensemble-u85"))
        .options_for("resident", Options::new().target("ethos-u85-128").memory_mode("Sram_Only"))
        .build();
}
