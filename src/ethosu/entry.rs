//! Values that the cache can hold. Their bytes are read only by the executable that wrote them.

use std::sync::Arc;

pub trait Entry: Sized {
    fn write(&self, bytes: &mut Vec<u8>);

    /// Takes one value from the start of `bytes`. `None` if they end early.
    fn read(bytes: &mut &[u8]) -> Option<Self>;

    fn to_bytes(&self) -> Vec<u8> {
        let mut bytes = Vec::new();
        self.write(&mut bytes);
        bytes
    }
}

macro_rules! integers {
    ($($integer:ty),*) => {$(
        impl Entry for $integer {
            fn write(&self, bytes: &mut Vec<u8>) {
                bytes.extend_from_slice(&self.to_le_bytes());
            }

            fn read(bytes: &mut &[u8]) -> Option<Self> {
                let value;
                (value, *bytes) = bytes.split_first_chunk()?;
                Some(Self::from_le_bytes(*value))
            }
        }
    )*};
}

integers!(i32, u32, usize, u128);

impl Entry for Arc<[u8]> {
    fn write(&self, bytes: &mut Vec<u8>) {
        self.len().write(bytes);
        bytes.extend_from_slice(self);
    }

    fn read(bytes: &mut &[u8]) -> Option<Self> {
        let length = usize::read(bytes)?;
        bytes.split_off(..length).map(Arc::from)
    }
}

impl<E: Entry> Entry for Vec<E> {
    fn write(&self, bytes: &mut Vec<u8>) {
        self.len().write(bytes);
        self.iter().for_each(|item| item.write(bytes));
    }

    fn read(bytes: &mut &[u8]) -> Option<Self> {
        (0..usize::read(bytes)?).map(|_| E::read(bytes)).collect()
    }
}

impl<E: Entry> Entry for Option<E> {
    fn write(&self, bytes: &mut Vec<u8>) {
        bytes.push(self.is_some().into());
        self.iter().for_each(|value| value.write(bytes));
    }

    fn read(bytes: &mut &[u8]) -> Option<Self> {
        match bytes.split_off_first()? {
            0 => Some(None),
            _ => E::read(bytes).map(Some),
        }
    }
}

impl<A: Entry, B: Entry> Entry for (A, B) {
    fn write(&self, bytes: &mut Vec<u8>) {
        self.0.write(bytes);
        self.1.write(bytes);
    }

    fn read(bytes: &mut &[u8]) -> Option<Self> {
        Some((A::read(bytes)?, B::read(bytes)?))
    }
}
