//! What the macros build: a static for each place in the source, and an event for each time through it.
#![allow(missing_docs, missing_debug_implementations)]
#![allow(dead_code, reason = "where no tool can attach, nothing reads what is built here")]

use core::fmt::Arguments;
use core::panic::Location;

use crate::field::Value;
use crate::{Category, Color, Domain, Name, Payload, Range, Span, Task, engine};

/// How a site's events get their name.
pub enum Naming {
    /// This, unless the event has its own.
    Text(&'static str),
    /// This, followed by the event's own.
    Prefix(&'static str),
    /// The type name of a function item, this one, declared inside the annotated function.
    Path(fn() -> &'static str),
    /// The event's own, which is the type name of a closure inside the annotated function.
    GenericPath,
}

/// One place in the source.
pub struct Callsite {
    pub(crate) naming: Naming,
    /// Its first segment is the default domain.
    pub(crate) module: &'static str,
    pub(crate) file: &'static str,
    pub(crate) line: u32,
    pub(crate) debug_build: bool,
    pub(crate) labels: engine::Labels,
}

impl Callsite {
    pub const fn new(
        naming: Naming,
        module: &'static str,
        file: &'static str,
        line: u32,
        debug_build: bool,
    ) -> Self {
        Self { naming, module, file, line, debug_build, labels: engine::Labels::new() }
    }

    /// For this crate's own events, which are not at a place in the user's source.
    pub(crate) const fn own(domain: &'static str, naming: Naming) -> Self {
        Self::new(naming, domain, "", 0, false)
    }

    /// Opens a range that has no options. A site that does this does nothing else.
    #[inline(always)]
    pub fn push(&'static self) -> Range {
        Range::new(engine::push_plain(self))
    }
}

/// What an event is called and how it is shown, as in NVTX's event attributes. It borrows nothing.
#[derive(Clone, Copy)]
pub(crate) struct Attributes {
    pub(crate) site: &'static Callsite,
    pub(crate) name: Option<&'static str>,
    pub(crate) domain: Option<Domain>,
    /// A file and line, in place of the site's.
    pub(crate) place: Option<(&'static str, u32)>,
    pub(crate) category: Category,
    pub(crate) color: Option<Color>,
    pub(crate) payload: Option<Payload>,
    pub(crate) lifetime: bool,
}

/// A name that is sent again with each event.
#[derive(Clone, Copy)]
pub(crate) enum Text<'a> {
    Plain(&'a str),
    Format(Arguments<'a>),
}

#[derive(Clone, Copy)]
pub struct Event<'a> {
    pub(crate) attributes: Attributes,
    pub(crate) text: Option<Text<'a>>,
    pub(crate) fields: &'a [(&'static str, Value<'a>)],
    /// See `bridge::Details::task`.
    pub(crate) task: u64,
}

impl<'a> Event<'a> {
    #[inline]
    pub fn at(site: &'static Callsite) -> Self {
        let attributes = Attributes {
            site,
            name: None,
            domain: None,
            place: None,
            category: Category::NONE,
            color: None,
            payload: None,
            lifetime: false,
        };
        Self { attributes, text: None, fields: &[], task: 0 }
    }

    /// What is fixed about a task, for [`Event::describe`] to add to.
    pub fn of(task: &Task) -> Self {
        task.0.event()
    }

    pub fn name(mut self, name: impl Into<Name>) -> Self {
        self.attributes.name = Some(name.into().0);
        self
    }

    pub fn message(self, message: &'a (impl Message + ?Sized)) -> Self {
        message.give_to(self)
    }

    #[inline]
    pub fn format(self, arguments: Arguments<'a>) -> Self {
        Self { text: Some(Text::Format(arguments)), ..self }
    }

    pub fn domain(mut self, domain: impl Into<Domain>) -> Self {
        self.attributes.domain = Some(domain.into());
        self
    }

    pub fn category(mut self, category: impl AsCategory) -> Self {
        self.attributes.category = category.convert();
        self
    }

    pub fn color(mut self, color: impl AsColor) -> Self {
        self.attributes.color = Some(color.convert());
        self
    }

    pub fn payload(mut self, payload: impl AsPayload) -> Self {
        self.attributes.payload = Some(payload.convert());
        self
    }

    #[inline]
    pub fn fields(self, fields: &'a [(&'static str, Value<'a>)]) -> Self {
        Self { fields, ..self }
    }

    #[inline]
    pub fn lifetime(mut self) -> Self {
        self.attributes.lifetime = true;
        self
    }

    pub(crate) fn place(mut self, place: &'static Location<'static>) -> Self {
        self.attributes.place = Some((place.file(), place.line()));
        self
    }

    #[inline]
    pub fn mark(&self) {
        engine::mark(self);
    }

    #[inline]
    pub fn push(&self) -> Range {
        Range::new(engine::push(self))
    }

    #[inline]
    pub fn start(&self) -> Span {
        Span(engine::start(self))
    }

    #[inline]
    pub fn count(&self) {
        engine::count(self);
    }

    pub fn describe(&self, mut task: Task) -> Task {
        task.0.describe(self);
        task
    }
}

/// `Into`, with an error that says what the option takes.
macro_rules! conversions {
    ($($name:ident: $type:ty, $message:literal, $label:literal;)*) => {$(
        #[diagnostic::on_unimplemented(message = $message, label = $label)]
        pub trait $name {
            fn convert(self) -> $type;
        }

        #[diagnostic::do_not_recommend]
        impl<T: Into<$type>> $name for T {
            #[inline]
            fn convert(self) -> $type {
                self.into()
            }
        }
    )*};
}

conversions! {
    AsCategory: Category, "`{Self}` cannot be an NVTX category",
        "expected a `&'static str`, a `u32`, an `nvtx::Category`, or an enum that derives it";
    AsColor: Color, "`{Self}` cannot be an NVTX colour",
        "expected a literal such as \"teal\", a `u32`, or an `nvtx::Color` such as `Color::TEAL` or `Color::rgb(…)`";
    AsPayload: Payload, "`{Self}` cannot be an NVTX payload",
        "expected a number of up to 64 bits, a `bool` or a `Duration`; anything else goes in `fields(…)`";
}

/// What can be an event's name.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot name an NVTX event",
    label = "expected a string or an `nvtx::Name`",
    note = "to format a value, put a format string before it: `\"{{}}\", value`"
)]
pub trait Message {
    fn give_to<'a>(&'a self, event: Event<'a>) -> Event<'a>;
}

#[diagnostic::do_not_recommend]
impl<T: AsRef<str> + ?Sized> Message for T {
    fn give_to<'a>(&'a self, event: Event<'a>) -> Event<'a> {
        Event { text: Some(Text::Plain(self.as_ref())), ..event }
    }
}

impl Message for Name {
    fn give_to<'a>(&'a self, event: Event<'a>) -> Event<'a> {
        event.name(self)
    }
}

impl Message for &Name {
    fn give_to<'a>(&'a self, event: Event<'a>) -> Event<'a> {
        event.name(*self)
    }
}
