mod editor;
mod files;
