//! Reads objects into structs. No member fails on a value of the wrong type: it stays empty.

use std::borrow::Cow;

use super::Cursor;
use super::field::Field;
use super::limits::MOST_MEMBERS;

pub(super) trait Object<'a>: Default {
    /// Steps over the value of `key`, and keeps it if it is wanted.
    fn member(&mut self, key: &str, cursor: &mut Cursor<'a>) -> Option<()>;
}

/// Defines structs whose fields each name a method of [`Cursor`] below, and their key.
macro_rules! objects {
    ($($(#[$about:meta])* $visible:vis struct $name:ident<'a> {
        $($(#[$doc:meta])* $field:ident: $type:ty = $read:ident($key:literal),)*
    })*) => {$(
        $(#[$about])*
        #[derive(Default)]
        $visible struct $name<'a> {
            $($(#[$doc])* pub $field: $type,)*
        }

        impl<'a> $crate::decode::reading::Object<'a> for $name<'a> {
            fn member(&mut self, key: &str, cursor: &mut $crate::decode::Cursor<'a>) -> Option<()> {
                match key {
                    $($key => cursor.$read(&mut self.$field),)*
                    _ => cursor.value().map(drop),
                }
            }
        }
    )*};
}

impl<'a, T: Object<'a>> Object<'a> for Box<T> {
    fn member(&mut self, key: &str, cursor: &mut Cursor<'a>) -> Option<()> {
        T::member(self, key, cursor)
    }
}

impl<'a> Cursor<'a> {
    /// Any value but `null`.
    #[inline]
    pub(super) fn field(&mut self, place: &mut Field<'a>) -> Option<()> {
        self.value()
            .map(|value| *place = Some(value).filter(|value| !value.is_null()))
    }

    /// Also `null`, which is how JavaScript writes a number that became NaN.
    pub(super) fn present(&mut self, place: &mut Field<'a>) -> Option<()> {
        self.value().map(|value| *place = Some(value))
    }

    pub(super) fn object<T: Object<'a>>(&mut self, place: &mut Option<T>) -> Option<()> {
        if self.peek()? != b'{' {
            return self.value().map(|_| *place = None);
        }
        self.fill(place.insert(T::default()))
    }

    pub(super) fn fill(&mut self, object: &mut impl Object<'a>) -> Option<()> {
        self.members(|cursor, key| object.member(&key, cursor))
    }

    /// An object of objects.
    pub(super) fn by_name<T: Object<'a>>(
        &mut self,
        place: &mut Vec<(Cow<'a, str>, T)>,
    ) -> Option<()> {
        place.clear();
        if self.peek()? != b'{' {
            return self.value().map(drop);
        }
        self.members(|cursor, key| cursor.one_of_many(place, |object| (key, object)))
    }

    /// Adds the next object to `kept`. It takes one more than the limit, so that the decoder can
    /// tell that there were too many.
    pub(super) fn one_of_many<T: Object<'a>, U>(
        &mut self,
        kept: &mut Vec<U>,
        convert: impl FnOnce(T) -> U,
    ) -> Option<()> {
        let mut object = None;
        self.object(&mut object)?;
        if kept.len() <= MOST_MEMBERS {
            kept.extend(object.map(convert));
        }
        Some(())
    }
}
