//! Protobuf's wire format, read in place. A decoder that builds the messages would take many
//! times a file's size for one that is full of empty ones.

/// The bytes are not protobuf, or they end too soon.
pub struct Malformed;

#[derive(Clone, Copy)]
pub enum Value<'a> {
    Number(u64),
    /// A string, a message or packed numbers.
    Bytes(&'a [u8]),
    Fixed,
}

pub fn take_number(rest: &mut &[u8]) -> Result<u64, Malformed> {
    prost::encoding::decode_varint(rest).map_err(|_| Malformed)
}

fn take_bytes<'a>(rest: &mut &'a [u8], length: u64) -> Result<&'a [u8], Malformed> {
    rest.split_off(..length as usize).ok_or(Malformed)
}

/// Takes a message's next field, with its tag.
pub fn take_field<'a>(rest: &mut &'a [u8]) -> Result<Option<(u64, Value<'a>)>, Malformed> {
    if rest.is_empty() {
        return Ok(None);
    }
    let key = take_number(rest)?;
    let tag = key >> 3;
    let value = match key & 7 {
        _ if tag == 0 => return Err(Malformed),
        0 => Value::Number(take_number(rest)?),
        1 => take_bytes(rest, 8).map(|_| Value::Fixed)?,
        2 => {
            let length = take_number(rest)?;
            Value::Bytes(take_bytes(rest, length)?)
        }
        5 => take_bytes(rest, 4).map(|_| Value::Fixed)?,
        _ => return Err(Malformed),
    };
    Ok(Some((tag, value)))
}
