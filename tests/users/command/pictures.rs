//! Picture files, as cameras and programs save them.

use image::codecs::gif::GifEncoder;
use image::{Frame, Rgba, RgbaImage};

use crate::support::colours::{BLUE, GREEN};
use crate::support::folder::Folder;

/// The label of the best object in each frame.
fn labels(folder: &Folder, input: &str) -> Vec<String> {
    folder.run(&format!("{input} -j found.jsonl")).succeeded();
    let lines = folder.json("found.jsonl");
    let best = lines.iter().map(|line| &line["objects"][0]["label"]);
    best.map(|it| it.as_str().unwrap_or_default().into())
        .collect()
}

#[test]
fn each_format_is_read_whole_and_refused_when_cut_short() {
    let folder = Folder::new();
    for name in ["a.bmp", "a.tif", "a.TIFF", "a.gif", "a.jpg"] {
        folder.paint(name, BLUE);
        assert_eq!(labels(&folder, name), ["blue"], "{name}");
        let whole = folder.read(name);
        folder.write(name, &whole[..whole.len() * 9 / 10]);
        folder.run(name).failed(&format!("{name}: "));
    }
    for name in ["a.bmp", "a.jpg"] {
        folder.run(name).failed("it is cut short");
    }
}

#[test]
fn a_photographs_attachments_are_no_frames_and_a_stream_of_jpegs_has_all() {
    const MULTI_PICTURE: &[u8] = b"\xff\xe2\x00\x06MPF\0";
    const CONTAINER: &[u8] = b"\xff\xe1\x00\x17<Container:Directory>";
    let folder = Folder::new();
    folder.paint("first.jpg", BLUE);
    folder.paint("second.jpg", GREEN);
    let [first, second] = ["first.jpg", "second.jpg"].map(|name| folder.read(name));
    let (start, rest) = first.split_at(2);
    for (segment, expected) in [
        (MULTI_PICTURE, &["blue"][..]),
        (CONTAINER, &["blue"]),
        (b"", &["blue", "green"]),
    ] {
        folder.write("both.jpg", [start, segment, rest, &second].concat());
        assert_eq!(labels(&folder, "both.jpg"), expected);
    }
}

#[test]
fn an_animated_gif_is_refused_and_not_cut_to_one_frame() {
    let folder = Folder::new();
    let frames = [0, 255].map(|red| RgbaImage::from_pixel(8, 8, Rgba([red, 0, 0, 255])));
    let mut file = Vec::new();
    GifEncoder::new(&mut file)
        .encode_frames(frames.map(Frame::new))
        .unwrap();
    folder.write("moving.gif", file);
    folder.run("moving.gif").failed("animated GIF");
}

#[test]
fn avif_and_heic_are_refused_by_name() {
    let folder = Folder::new();
    for (name, brand) in [("a.avif", b"avif"), ("b.heic", b"heic"), ("c.jpg", b"heix")] {
        let file_type = [b"\0\0\0\x18ftyp", &brand[..], b"\0\0\0\0mif1miaf"].concat();
        folder.write(name, [&file_type[..], b"\0\0\0\x0cmeta\0\0\0\0"].concat());
        folder.run(name).failed("it is an AVIF or HEIC picture");
    }
}

#[test]
fn settings_for_videos_leave_out_no_picture_of_a_folder() {
    let folder = Folder::new();
    for name in ["album/a.png", "album/b.png", "album/c.png"] {
        folder.paint(name, GREEN);
    }
    for key in ["interval=4", "live=1"] {
        let found = labels(&folder, &format!("album --keys {key}"));
        assert_eq!(found, ["green"; 3], "{key}");
    }
}

#[test]
fn a_picture_of_16_bits_keeps_its_colours() {
    let folder = Folder::new();
    let levels = [200u16, 120, 60];
    let colour = image::Rgb(levels.map(|level| level * 257));
    let rgb = image::DynamicImage::from(image::ImageBuffer::from_pixel(33, 20, colour));
    let grey = image::ImageBuffer::from_pixel(33, 20, image::Luma([200u16 * 257]));
    for (picture, expected) in [
        (rgb.to_rgba16().into(), levels),
        (rgb, levels),
        (grey.into(), [200; 3]),
    ] {
        image::DynamicImage::save(&picture, folder.path("deep.png")).unwrap();
        folder.run("deep.png --network-input seen.png").succeeded();
        let seen = folder.pixels("seen.png");
        assert!(seen.iter().all(|pixel| pixel.map(u16::from) == expected));
    }
}
