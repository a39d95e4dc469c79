//! Data files, and the tables made of them.

use crate::support::snapshot;
use lorfsc::data::{Argument, Rows, Table};
use lorfsc::diagnostic::Diagnostic;
use lorfsc::problem::{Source, Spec};
use std::f64::consts::TAU;
use std::io::Read;

pub fn read(bytes: impl Read, names: &[&str]) -> Result<Vec<Vec<f64>>, Diagnostic> {
    let names: Vec<String> = names.iter().map(|name| name.to_string()).collect();
    let (mut rows, mut all) = (Rows::open("data", bytes, &names)?, Vec::new());
    while let Some(row) = rows.next_row()? {
        all.push(row.to_vec());
    }
    Ok(all)
}

pub fn npy(kind: &str, order: &str, shape: &str, values: impl IntoIterator<Item = u8>) -> Vec<u8> {
    let header = format!("{{'descr': '{kind}', 'fortran_order': {order}, 'shape': ({shape}), }}\n");
    let start = [b"\x93NUMPY\x01\x00", &(header.len() as u16).to_le_bytes()[..], header.as_bytes()].concat();
    start.into_iter().chain(values).collect()
}

pub fn argument(name: &str, range: Option<(f64, f64)>, periodic: bool) -> Argument {
    Argument { name: name.into(), range, periodic }
}

pub fn table(arguments: &[Argument], bytes: impl AsRef<[u8]>) -> Result<Table, Diagnostic> {
    Table::read("g", arguments, "data", bytes.as_ref())
}

#[test]
fn files_read_the_same_however_they_were_saved() {
    let text = [
        "x,u\n0.5,-2\n1.25,3e2\n",
        "\u{feff}u;x\r\n-2;0,5\r\n;\r\n\r\n3E+2;1,25",
        "x\tnote\tu\r0.5\t\t−2\r1.25\ta, b\t300\r",
        "% x [m] u (K)\n  0.5   -2\n# x and u are in metres\n 1.25 \t 0.3D3\n",
        "Run 3: u against x\n\n\"X\", \"U\" ,note\nm,K,\n\"0.5\" , -2 ,\"one, \"\"two\"\"\nthree\"\n1.25,300,5\" pipe,\n",
        ",x (m),u [K]\n0,\"0,5\",-2\n1,\"1,25\",300\n",
        "x;u;U\n# x;u;U\n0.5;-2;7\n1.25;300;7\n",
    ];
    let mut files: Vec<Vec<u8>> = text.iter().map(|text| text.as_bytes().to_vec()).collect();
    files.push(format!("\u{feff}{}", text[0]).encode_utf16().flat_map(u16::to_le_bytes).collect());
    files.push(npy("<f8", "False", "2, 2", [0.5f64, -2.0, 1.25, 300.0].into_iter().flat_map(f64::to_le_bytes)));
    files.push(npy(">f4", "True", "2, 2", [0.5f32, 1.25, -2.0, 300.0].into_iter().flat_map(f32::to_be_bytes)));
    files.push(npy("<f2", "False", "2, 2", [0x3800, 0xc000, 0x3d00, 0x5cb0].into_iter().flat_map(u16::to_le_bytes)));
    for file in files {
        let truth = Ok(vec![vec![0.5, -2.0], vec![1.25, 300.0]]);
        assert_eq!(read(&file[..], &["x", "u"]), truth, "{}", String::from_utf8_lossy(&file));
    }
    assert_eq!(read(&npy("<i2", "False", "1,", (-7i16).to_le_bytes())[..], &["x"]), Ok(vec![vec![-7.0]]));
    assert_eq!(read(&b"T,x[2],t,x[1]\n1,2,3,4"[..], &["t", "T", "x[1]"]), Ok(vec![vec![3.0, 1.0, 4.0]]));
}

#[test]
fn rows_come_before_the_stream_ends() {
    let endless = b"x\n1.5\n".chain(std::io::repeat(b'7'));
    let mut rows = Rows::open("pipe", endless, &["x".into()]).unwrap();
    assert_eq!(rows.next_row(), Ok(Some(&[1.5][..])));
    assert!(rows.next_row().unwrap_err().message.contains("limit"));
}

#[test]
fn faults_name_the_file_the_row_and_the_column() {
    let rows = [
        "",
        "1,2\n3,4",
        "x,v\n1,2",
        "x,u,u\n1,2,3",
        "x,u\n1,2\n\n3,four",
        "x,u\n1,",
        "x,u\n1,inf",
        "x,u\n#DIV/0!,2",
        "x,u\n0,5,1,5",
        "x u v\n1 2",
        "x\tu\n1,234\t2",
        "x;u\n1.234;0,5",
        "x,u,note\n1,2,\"open\n3,4,b",
    ];
    let arrays =
        [npy("<f8", "False", "2, 2", [0; 24]), npy("<f8", "False", "2, 3", []), npy("<c16", "False", "2, 2", [])];
    let tables = [
        "x,y,g\n0,0,1\n1,0,1\n1,1,1",
        "x,y,g\n0,0,1\n0,0,2",
        "x,y,a,b\n0,0,1,1",
        "x,y,g\n0,0,1\n0,1,1\n.5,0,1\n.5,1,1",
    ];
    let square = ["x", "y"].map(|name| argument(name, Some((0.0, 1.0)), false));
    let describe = |input: &str, error: Diagnostic| {
        format!("{input:?}\n    {}\n", [vec![error.message], error.hints].concat().join("\n    help: "))
    };
    let mut listing = String::new();
    listing.extend(rows.map(|text| describe(text, read(text.as_bytes(), &["x", "u"]).unwrap_err())));
    listing += &describe("X,T,t", read(&b"X,T,t\n1,2,3"[..], &["x", "t", "T"]).unwrap_err());
    listing.extend(arrays.map(|bytes| describe("an array", read(&bytes[..], &["x", "u"]).unwrap_err())));
    listing.extend(tables.map(|text| describe(text, table(&square, text).unwrap_err())));
    snapshot("errors_data", &listing);
}

#[test]
fn a_spline_reproduces_a_cubic_and_its_derivatives() {
    let cubic = |order: usize, x: f64| [x.powi(3) - 2.0 * x + 1.0, 3.0 * x * x - 2.0, 6.0 * x, 6.0, 0.0][order];
    let parabola = |order: usize, y: f64| [y * y + y, 2.0 * y + 1.0, 2.0][order];
    let mut rows = Vec::new();
    for x in [-1.0, -0.9, 0.0, 0.3, 1.1, 1.2, 2.0] {
        rows.extend([0.0, 0.2, 1.0].map(|y| format!("{y},{},{x}\n", cubic(0, x) * parabola(0, y))));
    }
    let mut random = fastrand::Rng::with_seed(3);
    random.shuffle(&mut rows);
    let table =
        table(&[argument("x", None, false), argument("y", None, false)], format!("y,value,x\n{}", rows.concat()))
            .unwrap();
    assert_eq!(table.knots(0), [-1.0, 0.0, 0.3, 1.1, 2.0]);
    for _ in 0..200 {
        let (x, y, orders) = (3.0 * random.f64() - 1.0, random.f64(), [random.usize(..5), random.usize(..3)]);
        let truth = cubic(orders[0], x) * parabola(orders[1], y);
        assert!((table.value(&orders, &[x, y]) - truth).abs() < 1e-11, "{orders:?} at {x}, {y}");
    }
    assert!((table.value(&[0, 0], &[5.0, 1.0]) - 2.0 * (5.0 + 3.0 * 10.0)).abs() < 1e-11, "it follows its tangent");
}

#[test]
fn periodic_axes_are_interpolated_to_rounding() {
    let wave = |order: usize, x: f64| [1.0, x.cos(), x.cos().powi(2) - x.sin()][order] * x.sin().exp();
    let circle = |name| argument(name, Some((1.0, 1.0 + TAU)), true);
    let node = |place: usize, count: usize| 1.0 + TAU * place as f64 / count as f64;
    let values = (0..32 * 3 * 5).map(|n| wave(0, node(n / 15, 32)) * (n / 5 % 3) as f64 * (2.0 * node(n % 5, 5)).sin());
    let bytes = npy("<f8", "False", "32, 3, 5", values.flat_map(f64::to_le_bytes));
    let array = table(&[circle("x"), argument("y", Some((0.0, 2.0)), false), circle("z")], bytes).unwrap();
    let rows: String = (0..=32).map(|n| format!("{:.4},{}\n", node(n, 32), wave(0, node(n, 32)))).collect();
    let with_both_ends = table(&[circle("x")], format!("x,g\n{rows}")).unwrap();
    for (x, order, z) in [(1.1, 0, 2.0), (1.1, 0, 3.0), (1.1, 1, 3.0), (4.0, 2, 7.1), (-20.0, 0, 1.0f64)] {
        assert!((array.value(&[order, 0, 0], &[x, 0.7, z]) - wave(order, x) * 0.7 * (2.0 * z).sin()).abs() < 1e-12);
        assert!((with_both_ends.value(&[order], &[x]) - wave(order, x)).abs() < 1e-12);
    }
    let sawtooth = table(&[argument("x", Some((0.0, 3.0)), true)], "x,g\n0,0\n1,1\n2,2\n3,3").unwrap();
    assert!((sawtooth.value(&[0], &[2.5]) - 2.5).abs() < 1e-14, "ends that differ are kept");
}

#[test]
fn a_spec_gathers_its_files_and_skips_readings_not_taken() {
    let folder = tempfile::tempdir().unwrap();
    let write = |name: &str, text: &str| std::fs::write(folder.path().join(name), text).unwrap();
    write(
        "a.pde",
        "axis x in [0, 1]\ntime t in [0, 1]\nfield u, q(x)\ntable k(s) from \"k#.csv\"\nu_t = k(u)*q\nobserve u, q from \"u.csv\"",
    );
    write("k#.csv", "s,k\n0,1\n2,5");
    assert_eq!(Source::read(folder.path().join("a.pde"), vec![]).unwrap_err().line, Some(6));
    let parse = |readings| {
        write("u.csv", readings);
        Spec::parse(Source::read(folder.path().join("a.pde"), vec![]).unwrap())
    };
    let problem = parse("x,t,u,q\n0.5,0.25,7,\n1.0000000000000002,,NaN,8\n").unwrap().problem;
    let readings: Vec<_> =
        problem.observations.iter().map(|each| (each.coordinates.concat(), each.values.clone())).collect();
    assert_eq!(readings, [(vec![0.5, 0.25], vec![7.0]), (vec![1.0], vec![8.0])]);
    assert_eq!(problem.tables[0].value(&[1], &[0.3]), 2.0);
    let message = &parse("x,t,u,q\n0,0,1,1\n0,1.5,1,1").unwrap_err()[0].message;
    assert!(message.starts_with("u.csv, row 3, column 2 (`t`): t = 1.5 is outside"), "{message}");
}

#[test]
fn mutated_files_are_read_or_refused_by_name() {
    let text = "# title\nx;\"y\";g [é]\n0;0;1,5\n0;1;2\r\n1;0;-3e1\n1;1;4\n";
    let seeds = [text.into(), text.replace(';', " ").into(), npy("<f4", "True", "2, 3", [63; 24])];
    let square = [argument("x", Some((0.0, 1.0)), false), argument("y", Some((0.0, 1.0)), true)];
    let mut random = fastrand::Rng::with_seed(4);
    let mut accepted = 0;
    for round in 0..3000 {
        let seed: &Vec<u8> = &seeds[round % 3];
        let mut mutant = seed.clone();
        for _ in 0..random.usize(1..4) {
            let place = random.usize(..mutant.len());
            match random.u8(..4) {
                0 => mutant[place] = random.u8(..),
                1 => mutant[place] = seed[random.usize(..seed.len())],
                2 => mutant.insert(place, seed[random.usize(..seed.len())]),
                _ => drop(mutant.remove(place)),
            }
        }
        let values = [
            table(&square, &mutant).map(|table| vec![table.value(&[0, 1], &[0.3, 0.4])]),
            read(&mutant[..], &["x", "y", "g"]).map(|rows| rows.concat()),
        ];
        for result in values {
            accepted += usize::from(result.is_ok());
            assert!(result.map_or_else(
                |error| error.message.contains("data"),
                |values| values.iter().all(|value| !value.is_nan())
            ));
        }
    }
    assert!(accepted > 100);
}
