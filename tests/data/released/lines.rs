for object in gstrsinfer::attach::FrameResults::of(&buffer).unwrap_or_default().objects {
    println!("{:?} at {:?}", object.label, object.rect);
}
