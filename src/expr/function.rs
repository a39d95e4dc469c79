//! The real functions of one argument.

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Function {
    Sin,
    Cos,
    Tan,
    Asin,
    Acos,
    Atan,
    Sinh,
    Cosh,
    Tanh,
    Sech,
    Exp,
    Log,
    Erf,
    Erfc,
    Floor,
}

impl Function {
    pub const ALL: [Function; 15] = {
        use Function::*;
        [Sin, Cos, Tan, Asin, Acos, Atan, Sinh, Cosh, Tanh, Sech, Exp, Log, Erf, Erfc, Floor]
    };

    /// As it is written in a spec.
    pub fn name(self) -> &'static str {
        const NAMES: [&str; 15] = [
            "sin", "cos", "tan", "asin", "acos", "atan", "sinh", "cosh", "tanh", "sech", "exp", "log", "erf", "erfc",
            "floor",
        ];
        NAMES[self as usize]
    }

    pub fn named(name: &str) -> Option<Function> {
        Function::ALL.into_iter().find(|function| function.name() == name)
    }

    pub fn apply(self, x: f64) -> f64 {
        match self {
            Function::Sin => x.sin(),
            Function::Cos => x.cos(),
            Function::Tan => x.tan(),
            Function::Asin => x.asin(),
            Function::Acos => x.acos(),
            Function::Atan => x.atan(),
            Function::Sinh => x.sinh(),
            Function::Cosh => x.cosh(),
            Function::Tanh => x.tanh(),
            Function::Sech => 1.0 / x.cosh(),
            Function::Exp => x.exp(),
            Function::Log => x.ln(),
            Function::Erf => libm::erf(x),
            Function::Erfc => libm::erfc(x),
            Function::Floor => x.floor(),
        }
    }
}
