//! As much of the protocol buffer encoding as a trace needs.

/// A message that is being written. Each method appends the field with the given number.
#[derive(Default)]
pub(super) struct Message(pub(super) Vec<u8>);

impl Message {
    fn varint(&mut self, mut value: u64) {
        while value >= 0x80 {
            self.0.push(value as u8 | 0x80);
            value >>= 7;
        }
        self.0.push(value as u8);
    }

    pub(super) fn number(&mut self, field: u64, value: u64) -> &mut Self {
        self.varint(field << 3);
        self.varint(value);
        self
    }

    pub(super) fn fixed(&mut self, field: u64, bits: u64) -> &mut Self {
        self.varint(field << 3 | 1);
        self.0.extend(bits.to_le_bytes());
        self
    }

    pub(super) fn bytes(&mut self, field: u64, bytes: impl AsRef<[u8]>) -> &mut Self {
        self.varint(field << 3 | 2);
        self.varint(bytes.as_ref().len() as u64);
        self.0.extend_from_slice(bytes.as_ref());
        self
    }

    pub(super) fn nested(&mut self, field: u64, fill: impl FnOnce(&mut Self)) -> &mut Self {
        self.varint(field << 3 | 2);
        let start = self.0.len();
        fill(self);
        // The length goes first, but is known last.
        let end = self.0.len();
        self.varint((end - start) as u64);
        let size = self.0.len() - end;
        self.0[start..].rotate_right(size);
        self
    }
}
