//! What a range records as it ends.

use super::emit::Details;
use super::fields::{Fields, KeptFields};
use crate::Payload;
use crate::field::Value;

#[derive(Clone)]
pub(crate) enum Outcome {
    /// A payload. NVTX can end a range only with fields, so for other tools it is the field of this name.
    Number(&'static str, Payload),
    Fields(KeptFields),
}

impl Outcome {
    #[inline]
    pub(crate) fn number(name: &'static str, number: Payload) -> Self {
        Self::Number(name, number)
    }

    #[inline(never)]
    pub(crate) fn fields(fields: &Fields<'_>) -> Self {
        Self::Fields(KeptFields::of(fields))
    }

    /// Calls `send` with it as the details of an event.
    pub(super) fn as_details(&self, send: impl FnOnce(&Details<'_>)) {
        let none =
            Details { message: None, category: None, color: None, payload: None, fields: &[], task: 0 };
        match self {
            Self::Number(_, number) => send(&Details { payload: Some(*number), ..none }),
            Self::Fields(fields) => fields.lend(|fields| send(&Details { fields, ..none })),
        }
    }

    /// Calls `send` with it as NVTX takes it with a pop or an end.
    pub(super) fn as_fields<T>(&self, send: impl FnOnce(&Fields<'_>) -> T) -> T {
        match self {
            Self::Number(name, number) => send(&[(name, Value::Number(*number))]),
            Self::Fields(fields) => fields.lend(send),
        }
    }
}
