//! A row as programs read it: values under stable keys. JSON and CSV share the keys, which are a
//! public interface.

use std::borrow::Cow;

/// A value of a row. Lists are lazy, so that ten million gaps are never all in memory.
#[expect(missing_docs, reason = "the variants are JSON's types")]
#[expect(missing_debug_implementations, reason = "a list can be read only once")]
pub enum Value<'a> {
    Null,
    Bool(bool),
    Integer(u64),
    Signed(i64),
    Float(f64),
    Text(Cow<'a, str>),
    List(Box<dyn Iterator<Item = Value<'a>> + 'a>),
    Object(Fields<'a>),
}

/// Keys and their values, in the order in which they are written.
pub type Fields<'a> = Vec<(&'static str, Value<'a>)>;

/// Makes [`Fields`]: `fields!["count" => row.count, "name" => &*row.name]`.
#[macro_export]
macro_rules! fields {
    ($($key:literal => $value:expr),* $(,)?) => {
        vec![$(($key, $crate::tables::columns::Value::from($value))),*]
    };
}

/// The fields of each group, one group after another.
pub fn join<'a, const N: usize>(groups: [Fields<'a>; N]) -> Fields<'a> {
    groups.into_iter().flatten().collect()
}

/// A list whose items are made as it is written.
pub fn list<'a, T: Into<Value<'a>>>(items: impl IntoIterator<Item = T, IntoIter: 'a>) -> Value<'a> {
    Value::List(Box::new(items.into_iter().map(|item| item.into())))
}

/// The rows of one table, as fields.
#[expect(missing_debug_implementations, reason = "the rows can be read only once")]
pub struct Records<'a> {
    /// The keys of every row, which are known even if there is no row.
    pub keys: Vec<&'static str>,
    /// The rows.
    pub rows: Box<dyn Iterator<Item = Fields<'a>> + 'a>,
}

impl<'a> Records<'a> {
    /// `example` is any row at all; only its keys are used.
    pub fn new(example: Fields<'_>, rows: impl Iterator<Item = Fields<'a>> + 'a) -> Self {
        Self { keys: example.iter().map(|(key, _)| *key).collect(), rows: Box::new(rows) }
    }

    /// The `fields` of each row, whose keys must not depend on its values.
    pub fn of<R: Default>(rows: &'a [R], fields: fn(&R) -> Fields<'_>) -> Self {
        Self::new(fields(&R::default()), rows.iter().map(fields))
    }
}

macro_rules! values_from {
    ($($type:ty => $make:expr),* $(,)?) => {$(
        impl<'a> From<$type> for Value<'a> {
            fn from(value: $type) -> Self {
                $make(value)
            }
        }
    )*};
}

values_from! {
    bool => Value::Bool,
    u64 => Value::Integer,
    u32 => |value: u32| Value::Integer(value.into()),
    usize => |value| Value::Integer(value as u64),
    f64 => Value::Float,
    &'a str => |text| Value::Text(Cow::Borrowed(text)),
    String => |text| Value::Text(Cow::Owned(text)),
    &'a [String] => |texts: &'a [String]| list(texts.iter().map(String::as_str)),
    Fields<'a> => Value::Object,
    Records<'a> => |records: Records<'a>| list(records.rows),
}

impl<'a, T: Into<Value<'a>>> From<Option<T>> for Value<'a> {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Null, Into::into)
    }
}
