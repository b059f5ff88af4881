//! The one parse of a line.
//!
//! `type` can be the last key, so [`Wire`] holds the fields of every kind of event, and none of
//! its parts fails on a value of the wrong type.

use std::fmt;
use std::marker::PhantomData;

use serde::de::value::MapAccessDeserializer;
use serde::de::{Error, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};

use super::{Json, ModelUsage, Usage};

pub(super) type Field<'a> = Option<Json<'a>>;

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub(super) struct Wire<'a> {
    pub r#type: Field<'a>,
    pub subtype: Field<'a>,
    pub session_id: Field<'a>,
    pub parent_tool_use_id: Field<'a>,
    pub message: Object<WireMessage<'a>>,
    pub event: Object<WireStream<'a>>,
    pub error: Field<'a>,
    #[serde(rename = "isReplay")]
    pub is_replay: Field<'a>,

    pub model: Field<'a>,
    pub claude_code_version: Field<'a>,
    #[serde(rename = "apiKeySource")]
    pub api_key_source: Field<'a>,
    pub tools: Field<'a>,
    pub mcp_servers: Field<'a>,

    pub is_error: Field<'a>,
    pub result: Field<'a>,
    pub errors: Field<'a>,
    pub api_error_status: Field<'a>,
    pub terminal_reason: Field<'a>,
    pub stop_reason: Field<'a>,
    pub num_turns: Field<'a>,
    pub origin: Field<'a>,
    pub structured_output: Field<'a>,
    pub permission_denials: Field<'a>,
    pub total_cost_usd: Present<'a>,
    pub usage: Object<Box<Usage<'a>>>,
    #[serde(rename = "modelUsage")]
    pub model_usage: Entries<'a, Object<ModelUsage<'a>>>,
    pub model_usage_since_last_result: Field<'a>,

    pub rate_limit_info: Field<'a>,
    pub request_id: Field<'a>,
    pub request: Field<'a>,
    pub response: Field<'a>,
}

/// Most lines of a stream are these, and they are too short to pay for all of [`Wire`].
#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub(super) struct StreamLine<'a> {
    pub session_id: Field<'a>,
    pub parent_tool_use_id: Field<'a>,
    pub event: Object<WireStream<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub(super) struct WireMessage<'a> {
    pub id: Field<'a>,
    pub model: Field<'a>,
    pub stop_reason: Field<'a>,
    pub content: Content<'a>,
    pub usage: Object<Box<Usage<'a>>>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub(super) struct WireBlock<'a> {
    pub r#type: Field<'a>,
    pub text: Field<'a>,
    pub thinking: Field<'a>,
    pub id: Field<'a>,
    pub name: Field<'a>,
    pub input: Field<'a>,
    pub tool_use_id: Field<'a>,
    pub content: Field<'a>,
    pub is_error: Field<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub(super) struct WireStream<'a> {
    pub r#type: Field<'a>,
    pub index: Field<'a>,
    pub delta: Object<WireDelta<'a>>,
    pub message: Object<Box<WireMessage<'a>>>,
    pub usage: Object<Box<Usage<'a>>>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub(super) struct WireDelta<'a> {
    pub text: Field<'a>,
    pub thinking: Field<'a>,
    pub partial_json: Field<'a>,
}

/// A field for which `null` is not the same as absent.
#[derive(Default)]
pub(super) struct Present<'a>(pub Field<'a>);

impl<'de: 'a, 'a> Deserialize<'de> for Present<'a> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Json::deserialize(deserializer).map(|json| Present(Some(json)))
    }
}

/// A value that takes the JSON types it knows, and is its default for the others.
trait Lenient<'de>: Default {
    fn from_map<A: MapAccess<'de>>(mut map: A) -> Result<Self, A::Error> {
        while map.next_entry::<IgnoredAny, IgnoredAny>()?.is_some() {}
        Ok(Self::default())
    }

    fn from_seq<A: SeqAccess<'de>>(mut seq: A) -> Result<Self, A::Error> {
        while seq.next_element::<IgnoredAny>()?.is_some() {}
        Ok(Self::default())
    }

    fn from_text(_text: &str) -> Self {
        Self::default()
    }

    fn read<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(LenientVisitor(PhantomData))
    }
}

struct LenientVisitor<T>(PhantomData<T>);

macro_rules! default_for {
    ($($visit:ident($($scalar:ty)?)),*) => {
        $(fn $visit<E: Error>(self $(, _: $scalar)?) -> Result<T, E> {
            Ok(T::default())
        })*
    };
}

impl<'de, T: Lenient<'de>> Visitor<'de> for LenientVisitor<T> {
    type Value = T;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("any JSON value")
    }

    default_for!(visit_unit(), visit_bool(bool), visit_i64(i64), visit_u64(u64), visit_f64(f64));

    fn visit_str<E: Error>(self, text: &str) -> Result<T, E> {
        Ok(T::from_text(text))
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<T, A::Error> {
        T::from_map(map)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, seq: A) -> Result<T, A::Error> {
        T::from_seq(seq)
    }
}

/// `T`, if the value is an object.
pub(super) struct Object<T>(pub Option<T>);

impl<T> Default for Object<T> {
    fn default() -> Self {
        Object(None)
    }
}

impl<'de, T: Deserialize<'de>> Lenient<'de> for Object<T> {
    fn from_map<A: MapAccess<'de>>(map: A) -> Result<Self, A::Error> {
        T::deserialize(MapAccessDeserializer::new(map)).map(|value| Object(Some(value)))
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Object<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::read(deserializer)
    }
}

/// An object's members in order, with the keys still quoted.
pub(super) struct Entries<'a, T>(pub Vec<(Json<'a>, T)>);

impl<T> Default for Entries<'_, T> {
    fn default() -> Self {
        Entries(Vec::new())
    }
}

impl<'de: 'a, 'a, T: Deserialize<'de>> Lenient<'de> for Entries<'a, T> {
    fn from_map<A: MapAccess<'de>>(mut map: A) -> Result<Self, A::Error> {
        let members = std::iter::from_fn(|| map.next_entry().transpose());
        members.collect::<Result<_, _>>().map(Entries)
    }
}

impl<'de: 'a, 'a, T: Deserialize<'de>> Deserialize<'de> for Entries<'a, T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::read(deserializer)
    }
}

/// A message's content: a list of blocks, or one string.
#[derive(Default)]
pub(super) struct Content<'a>(pub Vec<super::Block<'a>>);

impl<'de: 'a, 'a> Lenient<'de> for Content<'a> {
    fn from_seq<A: SeqAccess<'de>>(mut seq: A) -> Result<Self, A::Error> {
        let mut blocks = Vec::new();
        while let Some(Object(block)) = seq.next_element::<Object<WireBlock<'a>>>()? {
            blocks.extend(block.map(super::Block::from));
        }
        Ok(Content(blocks))
    }

    fn from_text(text: &str) -> Self {
        Content(vec![super::Block::Plain(text.to_owned())])
    }
}

impl<'de: 'a, 'a> Deserialize<'de> for Content<'a> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::read(deserializer)
    }
}
