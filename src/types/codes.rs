//! Values that the standard numbers, each with the name that people know it by.

/// Names for the codes of a field, or for its flag bits.
pub type Names = &'static [(u64, &'static str)];

pub fn name_of(names: Names, code: u64) -> Option<&'static str> {
    names.iter().find(|(known, _)| *known == code).map(|(_, name)| *name)
}

/// What [`codes!`] declares.
pub trait Code: Copy {
    const NAMES: Names;
    const ZERO: Self;

    fn code(self) -> u64;
    fn from_code(code: u64) -> Self;
}

/// Declares coded values with names. A code from the future survives a round trip and shows as its number.
macro_rules! codes {
    ($(
        $(#[$meta:meta])*
        pub struct $name:ident($repr:ty) { $($constant:ident = $code:literal $label:literal,)* }
    )*) => {$(
        $(#[$meta])*
        #[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize)]
        pub struct $name(pub $repr);

        impl $name {
            $(pub const $constant: Self = Self($code);)*
            pub const NAMES: $crate::types::codes::Names = &[$(($code, $label)),*];
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                match $crate::types::codes::name_of(Self::NAMES, self.0.into()) {
                    Some(name) => f.pad(name),
                    None => f.pad(&format!("{:#x}", self.0)),
                }
            }
        }

        impl std::fmt::Debug for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                std::fmt::Display::fmt(self, f)
            }
        }

        impl $crate::types::codes::Code for $name {
            const NAMES: $crate::types::codes::Names = Self::NAMES;
            const ZERO: Self = Self(0);

            fn code(self) -> u64 {
                self.0.into()
            }

            fn from_code(code: u64) -> Self {
                Self(<$repr>::try_from(code).unwrap_or(<$repr>::MAX))
            }
        }
    )*};
}
pub(crate) use codes;
