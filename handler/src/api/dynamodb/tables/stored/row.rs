//! An item as it is stored: its size in four bytes, then its canonical JSON.
//!
//! Most requests only compare or copy an item, so it is parsed when something first asks for its attributes.

use std::borrow::Cow;
use std::cell::OnceCell;

use crate::api::aws::Error;
use crate::api::dynamodb::tables::expression::Projection;
use crate::api::dynamodb::tables::value::{Item, item_size_bytes, stored_item};
use crate::api::dynamodb::tables::wire::output;
use crate::base::keyspace::Fields;
use crate::base::limits;
use crate::base::store::{StoreError, Value};
use crate::catalog::changes::Image;

const HEADER_BYTES: usize = 4;

#[derive(Clone, Debug)]
pub struct Row {
    size_bytes: usize,
    encoded: Vec<u8>,
    item: OnceCell<Item>,
}

impl Row {
    pub fn new(item: Item) -> Self {
        let size_bytes = item_size_bytes(&item);
        let mut encoded = Vec::with_capacity(size_bytes + 16 * item.len() + HEADER_BYTES);
        encoded.extend((size_bytes as u32).to_be_bytes());
        output::write(&mut encoded, &item);
        Self { size_bytes, encoded, item: item.into() }
    }

    /// As `new`, for an item that a client writes.
    pub fn storable(item: Item) -> Result<Self, Error> {
        let row = Self::new(item);
        if row.json().len() > limits::TABLE_ITEM_JSON_BYTES {
            return Err(Error::validation(format!(
                "Tailrace does not support an item of more than {} bytes of JSON, with its numbers written out",
                limits::TABLE_ITEM_JSON_BYTES
            )));
        }
        Ok(row)
    }

    pub fn decode(encoded: Vec<u8>) -> Result<Self, StoreError> {
        let size_bytes = u32::from_be_bytes(Fields::of("item", &encoded).array()?) as usize;
        Ok(Self { size_bytes, encoded, item: OnceCell::new() })
    }

    /// The row that a `get` found, if any.
    pub fn found(value: Value) -> Result<Option<Self>, StoreError> {
        value.map(Self::decode).transpose()
    }

    /// Equal items have equal encodings.
    pub fn encoded(&self) -> &[u8] {
        &self.encoded
    }

    pub fn json(&self) -> &[u8] {
        &self.encoded[HEADER_BYTES..]
    }

    pub fn size_bytes(&self) -> usize {
        self.size_bytes
    }

    pub fn image(&self) -> Image<'_> {
        Image { json: self.json(), size_bytes: self.size_bytes }
    }

    pub fn item(&self) -> Result<&Item, StoreError> {
        if let Some(item) = self.item.get() {
            return Ok(item);
        }
        let item = stored_item(self.json()).ok_or_else(|| StoreError::corrupt("item"))?;
        Ok(self.item.get_or_init(|| item))
    }

    /// The JSON of the parts that a request asked for.
    pub fn projected(&self, projection: Option<&Projection>) -> Result<Cow<'_, [u8]>, StoreError> {
        Ok(match projection {
            Some(projection) => output::json(&projection.apply(self.item()?)).into(),
            None => self.json().into(),
        })
    }
}

/// The size of an item that may not exist.
pub fn size_bytes(row: Option<&Row>) -> usize {
    row.map_or(0, Row::size_bytes)
}
