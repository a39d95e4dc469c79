//! The `lorfsc` command.

mod cli;

// Solves free and take again arrays of megabytes. The system allocator returns each to the kernel, and pays page faults.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    cli::run()
}
