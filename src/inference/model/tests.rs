//! A model without a pipeline, as a Rust program uses it.

use super::*;
use crate::support::backend::{Backend, twins};
use crate::support::folder::Folder;

twins!(
    items_give_their_own_results_in_order,
    a_turned_item_is_seen_upright,
    the_engine_has_a_rate_and_works_afterwards
);

fn open(backend: Backend, folder: &Folder, model: &str, keys: &[(&str, &str)]) -> Model {
    let backend = if backend == Backend::Cpu {
        "cpu"
    } else {
        "tensorrt"
    };
    let cache = folder.path("cache");
    let usual = [("backend", backend), ("engine-cache-dir", &cache)];
    Model::from_file(folder.path(model), &[&usual, keys].concat()).unwrap()
}

/// A detector of red, green and blue, as classes 0 to 2, scored by their share of the picture.
fn spots(backend: Backend, folder: &Folder, keys: &[(&str, &str)]) -> Model {
    open(
        backend,
        folder,
        "spots.onnx",
        &[&[("decoder", "rows")], keys].concat(),
    )
}

/// Upright stripes, 32 pixels wide, of these channels.
fn stripes(channels: &[usize]) -> Picture {
    let pixel = |&channel: &usize| [0, 1, 2].map(|it| if it == channel { 255 } else { 0 });
    let row: Vec<u8> = channels
        .iter()
        .flat_map(|it| pixel(it).repeat(32))
        .collect();
    Picture::rgb(32 * channels.len() as u32, 32, row.repeat(32)).unwrap()
}

fn classes(inference: &Inference) -> Vec<u32> {
    inference.objects().iter().map(|it| it.class_id).collect()
}

fn stripe(index: usize) -> Rect {
    Rect::new(index as f32 * 32.0, 0.0, 32.0, 32.0)
}

fn items_give_their_own_results_in_order(backend: Backend) {
    let model = spots(backend, &Folder::new(), &[("batch-size", "2")]);
    let channels = [2, 0, 1, 1, 0, 2, 2, 1, 0, 0, 1];
    let picture = stripes(&channels);
    let crops: Vec<_> = (0..channels.len())
        .map(|it| Item::crop(&picture, stripe(it)))
        .collect();
    drop(picture);
    let results = model.infer(&crops).unwrap();
    assert_eq!(results.len(), channels.len());
    for (index, (found, channel)) in results.iter().zip(channels).enumerate() {
        assert_eq!(classes(found), [channel as u32]);
        assert_eq!(found.objects()[0].rect.left, stripe(index).left);
    }
}

fn a_turned_item_is_seen_upright(backend: Backend) {
    let model = spots(backend, &Folder::new(), &[]);
    let picture = stripes(&[0, 1, 2]);
    // Upright, this box would also cover some red and some blue.
    let across = Rect::new(24.0, 8.0, 48.0, 16.0);
    let quarter = std::f32::consts::FRAC_PI_2;
    let found = model.infer(&[Item::turned(&picture, across, quarter)]);
    let found = &found.unwrap()[0];
    assert_eq!(classes(found), [1]);
    assert!((found.objects()[0].angle - quarter).abs() < 1e-4);
}

fn the_engine_has_a_rate_and_works_afterwards(backend: Backend) {
    let model = spots(backend, &Folder::new(), &[("batch-size", "4")]);
    assert!(model.engine_rate(Duration::from_millis(20)).unwrap() > 4.0);
    let found = model.infer(&[Item::whole(&stripes(&[1]))]).unwrap();
    assert_eq!(classes(&found[0]), [1]);
}

#[test]
fn a_threshold_belongs_to_its_batch_and_to_its_user() {
    let folder = Folder::new();
    let shared = [("model-instance-id", "two thresholds"), ("batch-size", "4")];
    let [mut strict, lenient] = [(); 2].map(|()| spots(Backend::Cpu, &folder, &shared));
    assert!(strict.shares_engine_with(&lenient));
    let item = [Item::whole(&stripes(&[0, 0, 1]))];

    let before = strict.submit(&item).unwrap();
    strict.set_threshold(Some(0.5));
    let batches = [
        before,
        strict.submit(&item).unwrap(),
        lenient.submit(&item).unwrap(),
    ];
    let found = batches.map(|batch| classes(&batch.wait().unwrap()[0]).len());
    assert_eq!(found, [2, 1, 2]);
}

#[test]
fn outputs_can_be_read_by_name() {
    let keys = [("network-type", "100"), ("output-tensor-meta", "1")];
    let model = open(Backend::Cpu, &Folder::new(), "means.onnx", &keys);
    let found = model.infer(&[Item::whole(&stripes(&[2]))]).unwrap();
    let means = found[0].output("output").unwrap();
    assert_eq!(
        Vec::from_iter(means.iter().map(|it| it.round())),
        [0.0, 0.0, 1.0]
    );
    assert_eq!(found[0].output("misspelt"), None);
}

#[test]
fn what_does_not_fit_is_refused() {
    let folder = Folder::new();
    let misspelt = Model::from_file(folder.path("spots.onnx"), &[("lanse", "2")]);
    assert!(misspelt.err().unwrap().message.contains("mean lanes?"));

    let model = spots(Backend::Cpu, &folder, &[]);
    let refusal = |items: &[Item]| model.submit(items).err().unwrap().message;
    let picture = stripes(&[0]);
    assert!(refusal(&[]).contains("1 to 1 items"));
    assert!(refusal(&[Item::whole(&picture), Item::whole(&picture)]).contains("not 2"));
    assert!(refusal(&[Item::crop(&picture, stripe(5))]).contains("no pixels"));

    let short = TensorRows::on_host([0], Shared::aligned(&[0; 16]));
    let mapping = Mapping::unscaled([8, 8]);
    assert!(refusal(&[Item::tensors(short, mapping)]).contains("16 bytes do not fill"));
    assert!(Picture::rgb(2, 2, vec![0; 11]).is_err());
    assert!(Picture::rgb(0, 2, Vec::new()).is_err());
}

#[test]
fn a_batch_keeps_its_picture_until_it_is_waited_for() {
    let model = spots(Backend::Cpu, &Folder::new(), &[]);
    let picture = stripes(&[1]);
    let memory = Arc::downgrade(picture.owner());
    let pending = model.submit(&[Item::whole(&picture)]).unwrap();
    drop(picture);
    assert_eq!(memory.strong_count(), 1);
    assert_eq!(classes(&pending.wait().unwrap()[0]), [1]);
    assert_eq!(memory.strong_count(), 0);
}
