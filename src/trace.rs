//! Temporary tuning aid.
pub fn on() -> bool {
    static ON: std::sync::LazyLock<bool> = std::sync::LazyLock::new(|| std::env::var("TRACE").is_ok());
    *ON
}
pub fn knob(name: &str, default: f64) -> f64 {
    std::env::var(name).ok().and_then(|v| v.parse().ok()).unwrap_or(default)
}
pub fn mesh(bases: &[crate::basis::Basis]) -> String {
    let one = |b: &crate::basis::Basis| {
        let all: Vec<String> =
            b.pieces.iter().map(|p| format!("{:.0}:{}", -(p.width() / b.length()).log2() + 0.0, p.degree)).collect();
        format!("[{}]", if all.len() > 24 { format!("{} pieces {}", all.len(), b.size()) } else { all.join(" ") })
    };
    bases.iter().map(one).collect()
}
#[macro_export]
macro_rules! trace {
    ($($t:tt)*) => { if $crate::trace::on() { eprintln!($($t)*) } };
}
