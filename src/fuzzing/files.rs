//! The files that come with a model.

use std::path::Path;

use crate::ethosu::target::{ConfigFile, TargetOptions};
use crate::formats::{self, weights::Weights};
use crate::project::Search;

/// The text is read both as `avior.toml` and as `vela.ini`.
pub fn configuration(bytes: &[u8]) {
    let Ok(text) = crate::files::decode(bytes) else { return };
    let project = Search::default().in_text(Path::new("avior.toml"), &text);
    let settings = project.and_then(|project| project.options_for(Path::new("m.avior")).settings());
    _ = settings.map_err(|error| error.to_string());

    let section = |kind| Some(text.split_once(kind)?.1.split_once(']')?.0.to_owned());
    let options = TargetOptions {
        system_config: section("[System_Config."),
        memory_mode: section("[Memory_Mode."),
        configs: vec![ConfigFile { name: "vela.ini".into(), text: text.clone() }],
        ..TargetOptions::default()
    };
    _ = options.resolve().map(|target| target.memory_system());
}

pub fn weights(bytes: &[u8]) {
    let Ok(weights) = Weights::read(&bytes.to_vec().into()) else { return };
    weights.children("");
    if let Ok(written) = weights.write() {
        Weights::read(&written.into()).expect("what we write can be read");
    }
}

pub fn npy(bytes: &[u8]) {
    let Ok(array) = formats::npy::read(bytes) else { return };
    if let Some(dtype) = array.dtype() {
        let written = formats::npy::write(dtype, &array.shape, &array.data);
        assert_eq!(formats::npy::read(&written), Ok(array));
    }
}

pub fn raw(bytes: &[u8]) {
    let Ok(deployment) = formats::raw::read(&bytes.to_vec().into()) else { return };
    for part in &deployment.parts {
        _ = crate::engine::npu::Engine::new(part).map(drop);
    }
}
