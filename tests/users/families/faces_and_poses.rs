//! Face detectors and pose models, under `decoder=auto`.

use super::*;

twins!(
    scrfd_has_three_outputs_for_each_stride,
    heat_maps_give_one_pose
);

const FACE: Object = (0, 0.9, [100.0, 60.0, 260.0, 300.0]);
const SMALL_FACE: Object = (0, 0.8, [408.0, 320.0, 456.0, 380.0]);
const POINTS: [f32; 10] = [
    140.0, 140.0, 220.0, 140.0, 180.0, 190.0, 150.0, 240.0, 210.0, 240.0,
];

fn places(object: &Detection) -> Vec<f32> {
    object
        .keypoints
        .iter()
        .flat_map(|it| [it.x, it.y])
        .collect()
}

/// The points as offsets from an anchor, in its unit.
fn offsets(anchor: [f32; 2], unit: f32) -> [f32; 10] {
    std::array::from_fn(|index| (POINTS[index] - anchor[index % 2]) / unit)
}

fn scrfd_has_three_outputs_for_each_stride(backend: Backend) {
    // The second anchor of the cell at (160, 192), and the first of that at (432, 352).
    let large = 2 * (6 * 20 + 5) + 1;
    let small = 2 * (44 * 80 + 54);
    // A weaker copy of the large face at another stride, at (176, 176).
    let copy = 2 * (11 * 40 + 11);
    let outputs = [
        Output::rows("448", 12800, &[(small, [0.8])]),
        Output::rows("471", 3200, &[(copy, [0.7])]),
        Output::rows("494", 800, &[(large, [0.9])]),
        Output::rows("451", 12800, &[(small, [3.0, 4.0, 3.0, 3.5])]),
        Output::rows("474", 3200, &[(copy, [4.5, 7.0, 5.0, 7.5])]),
        Output::rows(
            "497",
            800,
            &[(large, [60.0, 132.0, 100.0, 108.0].map(|it| it / 32.0))],
        ),
        Output::rows::<10>("454", 12800, &[]),
        Output::rows::<10>("477", 3200, &[]),
        Output::rows("500", 800, &[(large, offsets([160.0, 192.0], 32.0))]),
    ];
    let found = Run::of(&Export::new(outputs.clone()))
        .on(backend)
        .finds("", &[FACE, SMALL_FACE]);
    assert_near(&places(&found[0]), &POINTS);
    assert_near(&places(&found[1]), &[432.0, 352.0].repeat(5));

    let found = Run::of(&Export::new(&outputs[..6]))
        .on(backend)
        .finds("", &[FACE, SMALL_FACE]);
    assert!(found[0].keypoints.is_empty());
}

#[test]
fn yolov5_face_has_points_before_its_class() {
    let row = joined::<16>(&[&centred(FACE.2), &[0.9], &POINTS, &[1.0]]);
    let run = Run::of(&Export::new([Output::rows("output", 25200, &[(77, row)])]));
    assert_near(&places(&run.labelled(1).finds("", &[FACE])[0]), &POINTS);
}

#[test]
fn retinaface_is_relative_to_its_priors() {
    // The prior of 128 pixels in the cell whose centre is (168, 184).
    let at = 12800 + 2 * (11 * 40 + 10) + 1;
    let [width, height] = [160.0f32, 240.0].map(|side| (side / 128.0).ln() / 0.2);
    let outputs = [
        Output::rows(
            "output0",
            16800,
            &[(at, [12.0 / 12.8, -4.0 / 12.8, width, height])],
        ),
        Output::rows("585", 16800, &[(at, [0.1, 0.9])]),
        Output::rows("584", 16800, &[(at, offsets([168.0, 184.0], 12.8))]),
    ];
    assert_near(
        &places(&Run::of(&Export::new(outputs)).finds("", &[FACE])[0]),
        &POINTS,
    );
}

#[test]
fn yunets_confidence_is_a_geometric_mean() {
    let mut outputs = Vec::new();
    for (stride, rows) in [(8, 6400), (16, 1600), (32, 400)] {
        let at = 5 * 20 + 5;
        let used = usize::from(stride == 32);
        let name = |kind| format!("{kind}_{stride}");
        outputs.extend([
            Output::rows(&name("cls"), rows, &[(at, [0.81])][..used]),
            Output::rows(&name("obj"), rows, &[(at, [1.0])][..used]),
            Output::rows(
                &name("bbox"),
                rows,
                &[(at, [0.625, 0.625, 5f32.ln(), 7.5f32.ln()])][..used],
            ),
            Output::rows(
                &name("kps"),
                rows,
                &[(at, offsets([160.0; 2], 32.0))][..used],
            ),
        ]);
    }
    assert_near(
        &places(&Run::of(&Export::new(outputs)).finds("", &[FACE])[0]),
        &POINTS,
    );
}

#[test]
fn movenets_points_have_y_first() {
    let joint = |index: usize| [0.25 + (index / 3) as f32 / 32.0, 0.5, 0.75][index % 3];
    let export = Export::new([Output::filled("output_0", &[1, 17, 3], joint)]).sized(192, 192);
    let run = Run::of(&export.taking(onnx::UINT8)).seeing(384, 192);
    let found = run.finds("", &[(0, 0.75, [191.0, 48.0, 193.0, 144.0])]);
    assert_near(&places(&found[0])[..4], &[192.0, 48.0, 192.0, 54.0]);
    assert_eq!(found[0].keypoints.len(), 17);
}

#[test]
fn movenet_finds_several_people() {
    let row = joined::<56>(&[&[0.25, 0.5, 0.6].repeat(17), &[0.125, 0.25, 0.5, 0.75, 0.9]]);
    let export = Export::new([Output::rows("output_0", 6, &[(0, row)])]).sized(256, 128);
    let found = Run::of(&export).finds("", &[(0, 0.9, [64.0, 16.0, 192.0, 64.0])]);
    assert_near(&places(&found[0]), &[128.0, 32.0].repeat(17));
}

fn heat_maps_give_one_pose(backend: Backend) {
    let heat = |index: usize| {
        let [joint, cell] = [index / (64 * 48), index % (64 * 48)];
        match (cell / 48 == 10 + joint, cell % 48) {
            (true, 20) => 0.8,
            (true, 21) => 0.5,
            _ => 0.0,
        }
    };
    let export = Export::new([Output::filled("output", &[17, 64, 48], heat)]).sized(192, 256);
    let run = Run::of(&export).on(backend);
    let model = run.load("").unwrap();
    let picture = Picture::rgb(640, 640, vec![0; 640 * 640 * 3]).unwrap();
    let person = gstrsinfer::Rect::new(100.0, 50.0, 96.0, 128.0);
    let found = model
        .infer(&[Item::crop(&picture, person)])
        .unwrap()
        .remove(0);
    assert_objects(found.objects(), &[(0, 0.8, [140.25, 70.0, 140.75, 102.0])]);
    assert_near(
        &places(&found.objects()[0])[..4],
        &[140.5, 70.0, 140.5, 72.0],
    );
}

#[test]
fn simcc_has_two_bins_for_each_pixel_and_the_lower_score() {
    let profile = |name, bins: usize, first: usize, score: f32| {
        let is_peak = move |index: usize| index % bins == first + index / bins * 10;
        Output::filled(
            name,
            &[17, bins],
            move |it| if is_peak(it) { score } else { 0.0 },
        )
    };
    let outputs = [
        profile("simcc_x", 384, 41, 0.9),
        profile("simcc_y", 512, 100, 0.7),
    ];
    let run = Run::of(&Export::new(outputs).sized(192, 256));
    let found = run.finds("", &[(0, 0.7, [20.5, 50.0, 100.5, 130.0])]);
    assert_near(&places(&found[0])[..4], &[20.5, 50.0, 25.5, 55.0]);
}
