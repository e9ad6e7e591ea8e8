mod editor;
pub mod files;
