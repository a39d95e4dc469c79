//! The commands that read a model, run as a user runs them.

use crate::handmade::{heat, heat_truth, pieces, solved, state};
use lorfsc::Solved;
use lorfsc::tensor::Tensor;
use num_complex::Complex64;
use std::f64::consts::PI;
use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

/// An empty folder to run the binary in.
pub struct Folder(pub tempfile::TempDir);

impl Folder {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    fn with(model: &Solved) -> Self {
        let folder = Self::new();
        model.save(folder.0.path().join("m.lorfs")).unwrap();
        folder
    }

    pub fn write(&self, name: &str, text: &str) {
        std::fs::write(self.0.path().join(name), text).unwrap();
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        std::fs::read(self.0.path().join(name)).unwrap()
    }

    /// Arguments are parted by spaces.
    pub fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_lorfsc"));
        command.args(arguments.split(' ')).current_dir(self.0.path());
        command
    }

    /// Standard output and standard error of a command that must exit with `status`.
    #[track_caller]
    pub fn run(&self, arguments: &str, status: i32) -> (String, String) {
        let output = self.command(arguments).output().unwrap();
        let [out, err] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        assert_eq!(output.status.code(), Some(status), "lorfsc {arguments}\n{out}{err}");
        (out, err)
    }

    #[track_caller]
    pub fn refuses(&self, arguments: &str, status: i32, cause: &str) {
        let (_, err) = self.run(arguments, status);
        assert!(err.contains(cause), "lorfsc {arguments}\n{err}");
    }

    #[track_caller]
    pub fn table(&self, arguments: &str, header: &str) -> Vec<Vec<f64>> {
        let (out, _) = self.run(arguments, 0);
        assert_eq!(out.lines().next(), Some(header));
        out.lines().skip(1).map(|row| row.split(',').map(|cell| cell.parse().unwrap()).collect()).collect()
    }

    fn array<T: npyz::Deserialize>(&self, file: &str, name: &str) -> (Vec<u64>, Vec<T>) {
        let mut archive = zip::ZipArchive::new(std::io::Cursor::new(self.read(file))).unwrap();
        let array = npyz::NpyFile::new(archive.by_name(&format!("{name}.npy")).unwrap()).unwrap();
        (array.shape().to_vec(), array.into_vec().unwrap())
    }
}

fn heat_folder() -> Folder {
    Folder::with(&heat(&[0.0, 0.4, 1.0]))
}

#[test]
fn eval_prints_points_in_their_order() {
    let folder = heat_folder();
    folder.write("points.csv", "t;x;note\n0,9;3;a\n0,1;0,5;b\n");
    let rows = folder.table("eval m.lorfs --points points.csv", "x,t,u");
    assert_eq!([&rows[0][..2], &rows[1][..2]], [[3.0, 0.9], [0.5, 0.1]]);
    let grid = folder.table("eval m.lorfs --grid 4x3", "x,t,u");
    assert_eq!((grid.len(), &grid[11][..2]), (12, &[PI, 1.0][..]));
    let one = folder.table("eval m.lorfs --at t=1,x=pi/2", "x,t,u");
    assert!(rows.iter().chain(&grid).chain(&one).all(|row| (row[2] - heat_truth(row)).abs() < 1e-13));
}

#[test]
fn eval_takes_expressions_with_fewer_axes() {
    let rows = heat_folder()
        .table("eval m.lorfs --grid 3 --expr integral(u) --expr -max(t,0.5)", "t,integral(u),\"(-max(t,0.5))\"");
    assert!(rows.len() == 3 && rows.iter().all(|row| (row[1] - 2.0 * (-row[0]).exp()).abs() < 1e-13));
}

#[test]
fn faults_and_wrong_usage_are_named() {
    let folder = Folder::with(&heat(&[0.0, 0.4]));
    folder.write("outside.csv", "x,t\n1,0.1\n4,0.1\n");
    folder.write("late.csv", "x,t\n1,0.5\n");
    folder.refuses("eval m.lorfs --points outside.csv -o out.csv", 1, "row 3");
    assert!(!folder.0.path().join("out.csv").exists());
    folder.refuses("eval m.lorfs --points late.csv", 1, "beyond what was solved");
    folder.refuses("eval m.lorfs --at x=4,t=0", 1, "outside the box");
    folder.refuses("eval m.lorfs --grid 3 --expr v", 1, "`v`");
    folder.refuses("eval late.csv --grid 3", 1, "not a model file");
    folder.refuses("eval m.lorfs --at x=1", 2, "no value is given for t");
    folder.refuses("eval m.lorfs --at y=1", 2, "no axis `y`");
    folder.refuses("eval m.lorfs --grid 3 --mode 2", 2, "no mode 2");
    folder.refuses("eval m.lorfs --grid 100000", 2, "too large");
    folder.refuses("eval m.lorfs --grid 3 -o m.lorfs", 2, "choose another output");
    folder.refuses("export m.lorfs -o u.xlsx", 2, ".npz");
    folder.refuses("plot m.lorfs -o missing/u.png", 1, "cannot write");
}

#[test]
fn a_closed_pipe_ends_quietly() {
    let folder = heat_folder();
    let mut child =
        folder.command("eval m.lorfs --grid 3000").stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    assert_eq!(BufReader::new(child.stdout.take().unwrap()).lines().next().unwrap().unwrap(), "x,t,u");
    let output = child.wait_with_output().unwrap();
    assert!(output.status.success() && output.stderr.is_empty());
}

#[test]
#[cfg(unix)]
fn an_open_descriptor_is_continued() {
    let folder = heat_folder();
    folder.write("log", "before\n");
    let eval = |output: &str| format!("\"$0\" eval m.lorfs --expr 1+1 -o {output}");
    let (stdout, third) = (eval("/dev/stdout"), eval("/dev/fd/3"));
    let script = format!("{stdout} >> log; {third} 3>> log; {{ echo a; {stdout}; echo b; }} > new");
    let mut shell = Command::new("sh");
    assert!(
        shell.args(["-c", &script, env!("CARGO_BIN_EXE_lorfsc")]).current_dir(&folder.0).status().unwrap().success()
    );
    assert_eq!(folder.read("log"), b"before\n1+1\n2.0\n1+1\n2.0\n");
    assert_eq!(folder.read("new"), b"a\n1+1\n2.0\nb\n");
}

#[test]
#[cfg(unix)]
fn a_signal_leaves_the_old_file_and_nothing_else() {
    use std::os::unix::process::ExitStatusExt;
    let folder = heat_folder();
    folder.write("u.csv", "old");
    let files = || folder.0.path().read_dir().unwrap().count();
    for (signal, arguments) in [(2, "export m.lorfs --grid 9000 -o u.csv"), (15, "eval m.lorfs --points - -o u.csv")] {
        let mut child = folder.command(arguments).stdin(Stdio::piped()).spawn().unwrap();
        let _input = child.stdin.take();
        while files() == 2 && child.try_wait().unwrap().is_none() {
            std::thread::sleep(std::time::Duration::from_millis(1));
        }
        Command::new("sh").args(["-c", &format!("kill -{signal} {}", child.id())]).status().unwrap();
        assert_eq!(child.wait().unwrap().signal(), Some(signal));
        assert_eq!((files(), folder.read("u.csv")), (2, b"old".into()));
    }
}

#[test]
fn commands_say_how_their_files_were_read() {
    let folder = heat_folder();
    folder.write("points.csv", "x,t\n# 1,0\n3.1415927,1\n");
    let (printed, note) = folder.run("eval m.lorfs --points points.csv", 0);
    assert!(
        printed.contains(&format!("{PI},1.0,")) && note.contains("1 row read, 1 skipped (row 2)"),
        "{printed}{note}"
    );
    folder.write("g.csv", "height,x (m)\n1,0\n3,1\n");
    folder.write("a.pde", "axis x in [0, 1]\nfield u\ntable g(x) from \"g.csv\"\nu = g");
    let line = "g.csv: x is column 2 (`x (m)`), g is column 1 (`height`); 2 rows read, 0 skipped";
    assert!(["check a.pde", "solve a.pde"].iter().all(|command| folder.run(command, 0).0.contains(line)));
    let summary: serde_json::Value = serde_json::from_str(&folder.run("solve a.pde --json", 0).0).unwrap();
    assert_eq!(summary["data"][0]["columns"][1]["title"], "height");
}

#[test]
fn an_export_of_a_periodic_field_reads_back_as_a_table() {
    let folder = Folder::new();
    let start = "axis x in [0, 1] periodic\nfield u\n";
    folder.write("a.pde", &format!("{start}u = exp(sin(2*pi*x))"));
    folder.run("solve a.pde", 0);
    for format in ["npy", "npz", "csv"] {
        folder.run(&format!("export a.lorfs --grid 33 -o u.{format}"), 0);
        folder.write("b.pde", &format!("{start}table g(x) from \"u.{format}\"\nu = g"));
        folder.run("solve b.pde", 0);
        let value = folder.table("eval b.lorfs --at x=0.9", "x,u")[0][1];
        assert!((value - (1.8 * PI).sin().exp()).abs() < 1e-7, "{format}: {value}");
    }
}

#[test]
fn exports_hold_the_values_that_eval_prints() {
    let folder = heat_folder();
    let printed: Vec<f64> = folder.table("eval m.lorfs --grid 5x3", "x,t,u").iter().map(|row| row[2]).collect();
    for format in ["npz", "npy", "vtr", "pvd", "csv"] {
        folder.run(&format!("export m.lorfs --grid 5x3 -o u.{format}"), 0);
    }
    assert_eq!(folder.array("u.npz", "u"), (vec![5, 3], printed.clone()));
    assert_eq!(folder.array("u.npz", "t"), (vec![3], vec![0.0, 0.5, 1.0]));
    assert_eq!(npyz::NpyFile::new(&folder.read("u.npy")[..]).unwrap().into_vec::<f64>().unwrap(), printed);
    assert_eq!(folder.read("u.csv"), folder.run("eval m.lorfs --grid 5x3", 0).0.into_bytes());
    let first_axis_fastest: Vec<u8> = (0..15).flat_map(|i| printed[i % 5 * 3 + i / 5].to_le_bytes()).collect();
    assert!(folder.read("u.vtr").windows(15 * 8).any(|bytes| bytes == first_axis_fastest));
    assert!(String::from_utf8(folder.read("u.pvd")).unwrap().contains(r#"timestep="0.5" file="u_0001.vtr""#));
}

#[test]
fn outputs_of_many_parts_are_in_order_on_any_number_of_threads() {
    let folder = heat_folder();
    let rows: String = (0..100_000).map(|i| format!("{},0.5\n", f64::from(i) / 50_000.0)).collect();
    folder.write("points.csv", &format!("x,t\n{rows}9,0\n"));
    let [one, three] = [1, 3].map(|threads| {
        let (printed, fault) = folder.run(&format!("eval m.lorfs --points points.csv --threads {threads}"), 1);
        assert!(printed.lines().count() == 100_001 && fault.contains("row 100002"), "{fault}");
        let files = ["npy", "vtr", "csv"].map(|format| {
            folder.run(&format!("export m.lorfs --grid 900x700 -o u.{format} --threads {threads}"), 0);
            folder.read(&format!("u.{format}"))
        });
        (printed, files)
    });
    assert!(one == three);
    let [npy, vtr, csv] = &three.1;
    let values = npyz::NpyFile::new(&npy[..]).unwrap().into_vec::<f64>().unwrap();
    let turned = vtr[..vtr.len() - "\n</AppendedData>\n</VTKFile>\n".len()].as_rchunks::<8>().1;
    for (index, line) in csv.lines().skip(1).enumerate().step_by(1009) {
        let row: Vec<f64> = line.unwrap().split(',').map(|cell| cell.parse().unwrap()).collect();
        let in_vtr = f64::from_le_bytes(turned[turned.len() - 630_000 + index % 700 * 900 + index / 700]);
        assert!([row[2], values[index], in_vtr].iter().all(|value| (value - heat_truth(&row)).abs() < 1e-13));
    }
}

#[test]
fn plain_coefficients_reproduce_a_steep_field() {
    let truth = |p: &[f64]| (40.0 * (p[0] - 1.0)).exp() + p[0] * p[1];
    let text = "axis x in [0, 1]\naxis y in [0, 2]\nfield u\nu = 1";
    let folder =
        Folder::with(&solved(text, vec![state(&[pieces(&[0.0, 1.0], 24), pieces(&[0.0, 2.0], 6)], &[&truth])]));
    folder.run("export m.lorfs --coefficients -o c.npz", 0);
    for point in [[0.1, 0.3], [0.97, 1.9], [1.0, 0.0]] {
        let factors = [0, 1].map(|axis| {
            let [low, high, period] = folder.array::<f64>("c.npz", &format!("pieces/0/{axis}")).1[..] else {
                panic!("one piece")
            };
            let (shape, coefficients) = folder.array::<Complex64>("c.npz", &format!("u/0/{axis}/0"));
            let angle = 2.0 * PI * (point[axis] - (low + high) / 2.0) / period;
            let wave = |row: usize| Complex64::cis(angle * (row as f64 - (shape[0] / 2) as f64));
            let series = |term: usize| {
                coefficients.chunks(shape[1] as usize).enumerate().map(|(n, c)| (c[term] * wave(n)).re).sum()
            };
            (0..shape[1] as usize).map(series).collect::<Vec<f64>>()
        });
        assert!((lorfsc::linalg::dot(&factors[0], &factors[1]) - truth(&point)).abs() < 1e-7);
    }
}

#[test]
fn a_packed_field_exports_its_array_and_the_functions_on_each_axis() {
    let truth = |p: &[f64]| (p[0] * p[1] + p[2] * p[2]).sin();
    let mut packed = state(&[pieces(&[0.0, 1.0], 6), pieces(&[0.0, 1.0], 7), pieces(&[0.0, 1.0], 8)], &[&truth]);
    packed.fields[0] = Tensor::within(packed.fields[0].to_dense(), &[13, 15, 17], 1e-10);
    let folder = Folder::with(&solved("axis x, y, z in [0, 1]\nfield u\nu = 1", vec![packed]));
    folder.run("export m.lorfs --coefficients -o c.npz", 0);
    let ((shape, core), point) = (folder.array::<f64>("c.npz", "u/0/core"), [0.2, 0.9, 0.6]);
    assert_eq!(shape, [13, 15, 17]);
    let value = [2, 1, 0].into_iter().fold(core, |core, axis| {
        let (shape, coefficients) = folder.array::<Complex64>("c.npz", &format!("u/0/{axis}/0"));
        let wave = |row: usize| Complex64::cis(PI * (point[axis] - 0.5) * (row as f64 - (shape[0] / 2) as f64));
        let rows = coefficients.chunks(shape[1] as usize).enumerate();
        let functions =
            Vec::from_iter((0..shape[1] as usize).map(|k| rows.clone().map(|(n, c)| (c[k] * wave(n)).re).sum()));
        core.chunks(functions.len()).map(|line| lorfsc::linalg::dot(line, &functions)).collect()
    });
    assert!((value[0] - truth(&point)).abs() < 1e-8);
}

#[test]
fn a_map_shows_each_sign_where_it_is() {
    let folder = heat_folder();
    folder.run("plot m.lorfs --expr cos(x)*t -o map.png", 0);
    let picture = image::load_from_memory(&folder.read("map.png")).unwrap().into_rgb8();
    let [left, right] =
        [0.2, 0.7].map(|share| picture.get_pixel((share * picture.width() as f64) as u32, picture.height() / 8).0);
    assert!(
        left[0] > left[2] + 50 && right[2] > right[0] + 50,
        "red on the left and blue on the right: {left:?} {right:?}"
    );
}

#[test]
fn a_picture_keeps_text_as_text_and_survives_odd_values() {
    let folder = heat_folder();
    folder.run("plot m.lorfs --at t=0.5 --expr if(x<1,u,0) --expr sqrt(1-x) --expr 1/x --expr 1+x-x -o curves.svg", 0);
    let svg = String::from_utf8(folder.read("curves.svg")).unwrap();
    assert!(svg.contains("if(x&lt;1,u,0)") && svg.contains("t = 0.5") && !svg.contains("NaN"));
    for what in ["--residual", "--error", "--history"] {
        folder.run(&format!("plot m.lorfs {what} -o other.svg"), 0);
    }
}

#[test]
fn a_film_has_frames_that_differ() {
    let folder = heat_folder();
    folder.run("plot m.lorfs -o film.gif", 0);
    let bytes = folder.read("film.gif");
    let mut film = gif::DecodeOptions::new().read_info(bytes.as_slice()).unwrap();
    let frames: Vec<Vec<u8>> = std::iter::from_fn(|| Some(film.read_next_frame().unwrap()?.buffer.to_vec())).collect();
    assert!(frames.len() > 20 && frames[0] != frames[20]);
}
