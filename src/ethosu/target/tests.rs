use super::*;

fn options(npu: &str, system: Option<&str>, mode: Option<&str>) -> TargetOptions {
    TargetOptions {
        accelerator_config: Some(npu.to_owned()),
        system_config: system.map(str::to_owned),
        memory_mode: mode.map(str::to_owned),
        ..TargetOptions::default()
    }
}

fn with_file(text: &str) -> Result<Target, TargetError> {
    let configs = vec![ConfigFile { name: "board.ini".to_owned(), text: text.to_owned() }];
    TargetOptions { configs, ..options("ethos-u55-256", Some("Board"), None) }.resolve()
}

#[test]
fn defaults_are_velas() {
    let u55 = Target::default();
    assert_eq!((u55.clock_hz, u55.ports[1].clock_scale()), (500_000_000, 0.125));
    assert_eq!((u55.constants_port, u55.has_dedicated_sram(), u55.arena_limit()), (1, false, None));
    let u85 = Target::standard(AnyNpu::U85_256);
    assert_eq!([0, 1].map(|port| u85.bytes_per_cycle(port)), [32.0, 12.0]);
    assert_eq!((u85.clock_hz, u85.arena_cache_size), (1_000_000_000, Some(384 * 1024)));
    let u65 = Target::standard(AnyNpu::U65_256);
    assert_eq!((u65.clock_hz, u65.ports[1].clock_scale()), (1_000_000_000, 0.75));
    assert_eq!((u65.arena_cache_size, u65.arena_limit()), (Some(384 * 1024), None));
}

#[test]
fn names_may_be_in_any_case() {
    let loud = options("Ethos-U65-512", Some("ETHOS_U65_MID_END"), Some("sram_only"));
    let plain = options("ethos-u65-512", Some("Ethos_U65_Mid_End"), Some("Sram_Only"));
    assert_eq!(loud.resolve().unwrap(), plain.resolve().unwrap());
}

#[test]
fn a_near_miss_is_suggested() {
    let error = |options: TargetOptions| options.resolve().unwrap_err().to_string();
    assert!(error(options("u55-256", None, None)).contains("did you mean `ethos-u55-256`"));
    assert!(error(options("ethos-u55-64", None, Some("SharedSRAM"))).contains("`Shared_Sram`?"));
    assert!(error(options("u85-2048", None, None)).contains("did you mean `ethos-u85-2048`"));
}

#[test]
fn an_arena_in_flash_is_refused() {
    let error = options("ethos-u55-128", None, Some("Dedicated_Sram")).resolve().unwrap_err();
    assert!(error.message.contains("puts the arena in the OffChipFlash"), "{error}");
}

#[test]
fn a_vendor_file_inherits_however_it_was_saved() {
    let text = "[System_Config.Board]\n  ; slower\ninherit = System_Config.Ethos_U55_Deep_Embedded\n\
                Sram_clock_scale=0.762 # measured\n";
    let target = with_file(text).unwrap();
    assert_eq!((target.clock_hz, target.ports[0].clock_scale()), (200_000_000, 0.762));
    assert_eq!(with_file(&format!("\u{feff}{}", text.replace('\n', "\r\n"))).unwrap(), target);
    assert_eq!(with_file(&text.replace('\n', "\r")).unwrap(), target);
    assert_eq!(with_file(&format!("{text}core_clock=200_000_001")).unwrap().clock_hz, 200_000_001);
}

#[test]
fn a_bad_vendor_file_is_named_with_the_cause() {
    let message =
        |body: &str| with_file(&format!("[System_Config.Board]\n{body}")).unwrap_err().message;
    assert_eq!(message("core_clock\nx=1"), "board.ini:2: expected `[section]` or `key=value`");
    assert!(message("core_clock=fast").starts_with("board.ini: in [System_Config.Board], `core_"));
    assert!(message("axi0_port=Tape").ends_with("Sram or Dram or OnChipFlash or OffChipFlash"));
    assert!(message("inherit=Nothing").ends_with("the name of a section"));
    assert!(message("inherit=A\n[A]\ninherit=System_Config.Board").contains("does not inherit"));
}
