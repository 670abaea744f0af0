//! Colours.

/// An event's colour in a timeline. The constants are CSS's named colours.
///
/// ```
/// use nvtx::Color;
///
/// assert_eq!(Color::rgb(0, 0x80, 0x80), Color::TEAL);
/// assert_eq!(Color::from(0x008080), Color::TEAL);
/// assert_eq!(Color::TEAL.with_alpha(0x7f).argb(), 0x7f00_8080);
/// nvtx::mark!("done", color = Color::TEAL);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Color(u32);

const OPAQUE: u32 = 0xff00_0000;

impl Color {
    /// An opaque colour.
    pub const fn rgb(red: u8, green: u8, blue: u8) -> Self {
        Self(u32::from_be_bytes([0xff, red, green, blue]))
    }

    /// The same colour with this opacity.
    pub const fn with_alpha(self, alpha: u8) -> Self {
        Self(self.0 & !OPAQUE | (alpha as u32) << 24)
    }

    /// As NVTX has it: `0xAARRGGBB`.
    pub const fn argb(self) -> u32 {
        self.0
    }

    /// The colour that an event with this name has by default: a hue from the name's hash, light
    /// enough for black text. It is the same in every run and release.
    ///
    /// ```
    /// nvtx::mark!("step {}", 7, color = nvtx::Color::of("step"));
    /// ```
    pub const fn of(name: &str) -> Self {
        const LOW: u8 = 0x68;
        const HIGH: u8 = 0xe8;
        let hue = hash(name) % (6 * 128);
        let (up, down) = (LOW + (hue % 128) as u8, HIGH - (hue % 128) as u8);
        match hue / 128 {
            0 => Self::rgb(HIGH, up, LOW),
            1 => Self::rgb(down, HIGH, LOW),
            2 => Self::rgb(LOW, HIGH, up),
            3 => Self::rgb(LOW, down, HIGH),
            4 => Self::rgb(up, LOW, HIGH),
            _ => Self::rgb(HIGH, LOW, down),
        }
    }
}

/// From `0xRRGGBB`, or `0xAARRGGBB`.
impl From<u32> for Color {
    #[inline]
    fn from(value: u32) -> Self {
        Self(if value & OPAQUE == 0 { value | OPAQUE } else { value })
    }
}

/// FNV-1a. Default colours and category numbers depend on it, so it must never change.
#[inline]
pub(crate) const fn hash(text: &str) -> u32 {
    let (mut hash, mut rest) = (0x811c_9dc5_u32, text.as_bytes());
    while let [byte, after @ ..] = rest {
        (hash, rest) = ((hash ^ *byte as u32).wrapping_mul(0x0100_0193), after);
    }
    hash
}

macro_rules! named {
    ($($name:ident $rgb:literal)*) => {
        #[allow(missing_docs)]
        impl Color {
            $(pub const $name: Self = Self(OPAQUE | $rgb);)*
        }
    };
}

named! {
    ALICEBLUE 0xf0f8ff ANTIQUEWHITE 0xfaebd7 AQUA 0x00ffff AQUAMARINE 0x7fffd4 AZURE 0xf0ffff BEIGE 0xf5f5dc
    BISQUE 0xffe4c4 BLACK 0x000000 BLANCHEDALMOND 0xffebcd BLUE 0x0000ff BLUEVIOLET 0x8a2be2 BROWN 0xa52a2a
    BURLYWOOD 0xdeb887 CADETBLUE 0x5f9ea0 CHARTREUSE 0x7fff00 CHOCOLATE 0xd2691e CORAL 0xff7f50
    CORNFLOWERBLUE 0x6495ed CORNSILK 0xfff8dc CRIMSON 0xdc143c CYAN 0x00ffff DARKBLUE 0x00008b
    DARKCYAN 0x008b8b DARKGOLDENROD 0xb8860b DARKGRAY 0xa9a9a9 DARKGREEN 0x006400 DARKGREY 0xa9a9a9
    DARKKHAKI 0xbdb76b DARKMAGENTA 0x8b008b DARKOLIVEGREEN 0x556b2f DARKORANGE 0xff8c00 DARKORCHID 0x9932cc
    DARKRED 0x8b0000 DARKSALMON 0xe9967a DARKSEAGREEN 0x8fbc8f DARKSLATEBLUE 0x483d8b DARKSLATEGRAY 0x2f4f4f
    DARKSLATEGREY 0x2f4f4f DARKTURQUOISE 0x00ced1 DARKVIOLET 0x9400d3 DEEPPINK 0xff1493 DEEPSKYBLUE 0x00bfff
    DIMGRAY 0x696969 DIMGREY 0x696969 DODGERBLUE 0x1e90ff FIREBRICK 0xb22222 FLORALWHITE 0xfffaf0
    FORESTGREEN 0x228b22 FUCHSIA 0xff00ff GAINSBORO 0xdcdcdc GHOSTWHITE 0xf8f8ff GOLD 0xffd700
    GOLDENROD 0xdaa520 GRAY 0x808080 GREEN 0x008000 GREENYELLOW 0xadff2f GREY 0x808080 HONEYDEW 0xf0fff0
    HOTPINK 0xff69b4 INDIANRED 0xcd5c5c INDIGO 0x4b0082 IVORY 0xfffff0 KHAKI 0xf0e68c LAVENDER 0xe6e6fa
    LAVENDERBLUSH 0xfff0f5 LAWNGREEN 0x7cfc00 LEMONCHIFFON 0xfffacd LIGHTBLUE 0xadd8e6 LIGHTCORAL 0xf08080
    LIGHTCYAN 0xe0ffff LIGHTGOLDENRODYELLOW 0xfafad2 LIGHTGRAY 0xd3d3d3 LIGHTGREEN 0x90ee90
    LIGHTGREY 0xd3d3d3 LIGHTPINK 0xffb6c1 LIGHTSALMON 0xffa07a LIGHTSEAGREEN 0x20b2aa LIGHTSKYBLUE 0x87cefa
    LIGHTSLATEGRAY 0x778899 LIGHTSLATEGREY 0x778899 LIGHTSTEELBLUE 0xb0c4de LIGHTYELLOW 0xffffe0
    LIME 0x00ff00 LIMEGREEN 0x32cd32 LINEN 0xfaf0e6 MAGENTA 0xff00ff MAROON 0x800000
    MEDIUMAQUAMARINE 0x66cdaa MEDIUMBLUE 0x0000cd MEDIUMORCHID 0xba55d3 MEDIUMPURPLE 0x9370db
    MEDIUMSEAGREEN 0x3cb371 MEDIUMSLATEBLUE 0x7b68ee MEDIUMSPRINGGREEN 0x00fa9a MEDIUMTURQUOISE 0x48d1cc
    MEDIUMVIOLETRED 0xc71585 MIDNIGHTBLUE 0x191970 MINTCREAM 0xf5fffa MISTYROSE 0xffe4e1 MOCCASIN 0xffe4b5
    NAVAJOWHITE 0xffdead NAVY 0x000080 OLDLACE 0xfdf5e6 OLIVE 0x808000 OLIVEDRAB 0x6b8e23 ORANGE 0xffa500
    ORANGERED 0xff4500 ORCHID 0xda70d6 PALEGOLDENROD 0xeee8aa PALEGREEN 0x98fb98 PALETURQUOISE 0xafeeee
    PALEVIOLETRED 0xdb7093 PAPAYAWHIP 0xffefd5 PEACHPUFF 0xffdab9 PERU 0xcd853f PINK 0xffc0cb PLUM 0xdda0dd
    POWDERBLUE 0xb0e0e6 PURPLE 0x800080 REBECCAPURPLE 0x663399 RED 0xff0000 ROSYBROWN 0xbc8f8f
    ROYALBLUE 0x4169e1 SADDLEBROWN 0x8b4513 SALMON 0xfa8072 SANDYBROWN 0xf4a460 SEAGREEN 0x2e8b57
    SEASHELL 0xfff5ee SIENNA 0xa0522d SILVER 0xc0c0c0 SKYBLUE 0x87ceeb SLATEBLUE 0x6a5acd SLATEGRAY 0x708090
    SLATEGREY 0x708090 SNOW 0xfffafa SPRINGGREEN 0x00ff7f STEELBLUE 0x4682b4 TAN 0xd2b48c TEAL 0x008080
    THISTLE 0xd8bfd8 TOMATO 0xff6347 TURQUOISE 0x40e0d0 VIOLET 0xee82ee WHEAT 0xf5deb3 WHITE 0xffffff
    WHITESMOKE 0xf5f5f5 YELLOW 0xffff00 YELLOWGREEN 0x9acd32
}
