use avior_build::{Builder, Options};

fn main() {
    let limits = Options::new().sram_budget(1 << 20);
    let dedicated = Options::new().board("nxp-imx93").link_section(".rodata.models");
    Builder::new().options(limits).options_for("dedicated", dedicated).build();
}
