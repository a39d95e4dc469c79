//! Times every command and library call, the compiled kernels against the machine's peak, and a second thread.
//!
//! `cargo bench --bench interfaces [SECTION...] [-- --only TEXT]`

mod arithmetic;
mod commands;
mod library;
#[path = "../support/mod.rs"]
mod support;
mod threads;
mod workspace;

use clap::{Parser, ValueEnum};
use workspace::Workspace;

#[derive(Clone, Copy, Debug, ValueEnum)]
enum Section {
    /// Each command, on a small and a large input
    Commands,
    /// Each call of the library, likewise
    Library,
    /// The compiled kernels' operations a second
    Arithmetic,
    /// Long solves on one thread and on two
    Threads,
}

#[derive(Parser)]
struct Arguments {
    /// The tables to print [default: all]
    sections: Vec<Section>,
    /// Only the rows whose first cells hold this text
    #[arg(long, value_name = "TEXT", default_value = "")]
    only: String,
    /// Cargo passes this
    #[arg(long, hide = true)]
    bench: bool,
}

fn main() {
    let Arguments { sections, only, .. } = Arguments::parse();
    let workspace = Workspace::new(only);
    for section in if sections.is_empty() { Section::value_variants() } else { &sections } {
        println!("## {section:?}\n");
        match section {
            Section::Commands => commands::print(&workspace),
            Section::Library => library::print(&workspace),
            Section::Arithmetic => arithmetic::print(&workspace),
            Section::Threads => threads::print(&workspace),
        }
        println!();
    }
}
