//! Data files as people save them: each gives the right numbers, or a message.

use crate::data::{argument, npy, read, table};
use lorfsc::problem::{Source, Spec};
use std::f64::consts::{PI, TAU};
use std::io::{Cursor, Write};

#[track_caller]
fn reads(text: impl AsRef<[u8]>, names: &[&str], truth: &[&[f64]]) {
    let rows = read(text.as_ref(), names);
    assert_eq!(rows, Ok(truth.iter().map(|row| row.to_vec()).collect()), "{}", String::from_utf8_lossy(text.as_ref()));
}

#[track_caller]
fn refuses(text: impl AsRef<[u8]>, names: &[&str], cause: &str) {
    let shown = String::from_utf8_lossy(text.as_ref());
    let fault = read(text.as_ref(), names).expect_err(&shown);
    assert!(fault.message.contains(cause), "{shown}\n{fault}");
}

/// A bar with the fields `u` and `T`, and one statement that reads the file `f`.
fn bar(statement: &str, file: impl AsRef<[u8]>) -> Result<Spec, String> {
    let text = format!("axis x in [0, 0.1]\ntime t in [0, pi]\nfield u, T\n{statement} from \"f\"\nu_t = T\nT = 1");
    let mut source = Source::from_text("bar.pde", text);
    source.files.insert("f".into(), file.as_ref().into());
    Spec::parse(source).map_err(|faults| faults[0].message.clone())
}

fn archive(entries: &[(String, Vec<u8>)]) -> Vec<u8> {
    let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, bytes) in entries {
        archive.start_file(name, zip::write::SimpleFileOptions::default()).unwrap();
        archive.write_all(bytes).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

/// Each sheet is a name and rows of cells parted by `|`.
fn workbook(sheets: &[(&str, &str)]) -> Vec<u8> {
    let (mut entries, mut list, mut relations) = (Vec::new(), String::new(), String::new());
    for (id, (name, rows)) in sheets.iter().enumerate() {
        let mut xml = String::new();
        for (row, line) in (1..).zip(rows.lines()) {
            let cell = |(column, cell): (char, &str)| match cell.parse::<f64>() {
                Ok(_) => format!(r#"<c r="{column}{row}"><v>{cell}</v></c>"#),
                Err(_) => format!(r#"<c r="{column}{row}" t="inlineStr"><is><t>{cell}</t></is></c>"#),
            };
            let cells: String = ('A'..).zip(line.split('|')).filter(|(_, cell)| !cell.is_empty()).map(cell).collect();
            xml += &format!(r#"<row r="{row}">{cells}</row>"#);
        }
        entries
            .push((format!("xl/worksheets/{id}.xml"), format!("<worksheet><sheetData>{xml}</sheetData></worksheet>")));
        list += &format!(r#"<sheet name="{name}" sheetId="{id}" r:id="r{id}"/>"#);
        relations += &relation(id, "worksheet", &format!("worksheets/{id}.xml"));
    }
    let root = relation(0, "officeDocument", "xl/workbook.xml");
    entries.extend([
        ("xl/workbook.xml".into(), format!("<workbook><sheets>{list}</sheets></workbook>")),
        ("xl/_rels/workbook.xml.rels".into(), format!("<Relationships>{relations}</Relationships>")),
        ("_rels/.rels".into(), format!("<Relationships>{root}</Relationships>")),
    ]);
    archive(&entries.into_iter().map(|(name, xml)| (name, xml.into_bytes())).collect::<Vec<_>>())
}

fn relation(id: usize, kind: &str, target: &str) -> String {
    let kinds = "http://schemas.openxmlformats.org/officeDocument/2006/relationships";
    format!(r#"<Relationship Id="r{id}" Type="{kinds}/{kind}" Target="{target}"/>"#)
}

fn array(shape: &str, values: impl IntoIterator<Item = f64>) -> Vec<u8> {
    npy("<f8", "False", shape, values.into_iter().flat_map(f64::to_le_bytes))
}

#[test]
fn a_symbol_in_another_case_is_taken_only_if_nothing_else_can_be_meant() {
    for header in ["x,time,T", "x,T,seconds", "X,Zeit,T", "X,TIME,T"] {
        refuses(format!("{header}\n1,2,3"), &["x", "t"], "no column is named `t`");
    }
    refuses("x,T\n1,2", &["x", "t"], "a time or a temperature");
    refuses("x,time,T\n1,12:00:05,3", &["x", "t"], "no column is named `t`");
    refuses("t,V,speed\n1,2,3", &["t", "v"], "column 3 (`speed`)");
    refuses("position,X\n1,2", &["x"], "column 1 (`position`)");
    reads("X,T,note\n1,2,fine", &["x", "t"], &[&[1.0, 2.0]]);
    reads("id,X,Y,Z\n0,1,2,3", &["x", "y"], &[&[1.0, 2.0]]);
    reads("t,Prey,other\n1,2,3", &["t", "prey"], &[&[1.0, 2.0]]);
    let wall = table(&[argument("t", Some((0.0, 1.0)), false)], "Time (s),T (degC)\n0,0\n9,1");
    assert!(wall.unwrap_err().message.contains("column 1 (`Time (s)`)"));
    assert_eq!(table(&[argument("x", None, false)], "X,Y\n0,1\n1,3").unwrap().value(&[0], &[0.5]), 2.0);
    assert!(bar("observe u", "X,T,U\n0,1,2").unwrap_err().contains("the spec's `T`"));
}

#[test]
fn a_spec_says_which_column_each_name_took_and_what_was_skipped() {
    let spec = bar("observe T", "Run 3\nT (K),t,x\nK,s,m\n300,1,0\n\n# 310,2,0\n,3,0\n320,3,0.1").unwrap();
    let line = "f: x is column 3 (`x`), t is column 2 (`t`), T is column 1 (`T (K)`); 2 rows read, 3 skipped (the first is row 3)";
    assert_eq!(spec.data_files()[0].to_string(), line);
    let spec = bar("table g(x)", array("3,", [1.0, 2.0, 4.0])).unwrap();
    assert_eq!(spec.data_files()[0].to_string(), "f: 3 values of x from 0 to 0.1");
}

#[test]
fn tags_are_read_and_rows_that_were_commented_out_are_not() {
    let kept = |labels: &[&str], separator: &str| {
        let rows: String = labels.iter().enumerate().map(|(x, label)| format!("{label}{separator}{x}\n")).collect();
        read(format!("probe{separator}x\n{rows}").as_bytes(), &["x"]).map(|rows| rows.concat())
    };
    let cases: [(&[&str], &[f64]); 9] = [
        (&["A", "#2", "B"], &[0.0, 1.0, 2.0]),
        (&["#1", "#2", "#10"], &[0.0, 1.0, 2.0]),
        (&["#A", "#B"], &[0.0, 1.0]),
        (&["#1", "##2", "# #3", "#4", "#old"], &[0.0, 3.0]),
        (&["#TC1", "TC2", "# TC3", "%TC4", "#5"], &[1.0, 4.0]),
        (&["#1", "2", "#3", "4"], &[1.0, 3.0]),
        (&["2024-03-01", "#2024-03-02"], &[0.0]),
        (&["1", "\"#2\""], &[0.0, 1.0]),
        (&["#N/A", "B"], &[0.0, 1.0]),
    ];
    for (labels, truth) in cases {
        for separator in [",", ";", "\t", " "] {
            assert_eq!(kept(labels, separator), Ok(truth.to_vec()), "{labels:?}");
        }
    }
    assert!(kept(&["A", "1", "#2"], ",").unwrap_err().message.contains("row 4: its `#` may start a tag or a comment"));
    reads("x,probe\n#1,A\n2,#2", &["x"], &[&[2.0]]);
    reads("#\tx\tnote\n1\t5\tok", &["x"], &[&[5.0]]);
    reads("#\tx\tnote\n5\tok", &["x"], &[&[5.0]]);
    // The proof that these were comments comes after the rows that are surveyed.
    refuses(format!("probe,x\n{}7,1", format!("#1,{:<999}\n", 1).repeat(1100)), &["x"], "row 2: its `#`");
}

#[test]
fn only_units_are_skipped_under_the_header() {
    let units =
        ["m,s", "1,s", "(1),[s]", "-,min", "metres,seconds", "W/(m^2*K),1/s", "°C,%", "(10^-3 m),h", "---,---", ",s"];
    for row in units {
        reads(format!("x,t\n{row}\n0.5,2"), &["x", "t"], &[&[0.5, 2.0]]);
        reads(format!("x,t\n{row}\n0.5,2"), &["x"], &[&[0.5]]);
    }
    for row in [
        "pi/2,pi",
        "pi,s",
        "L/2,T",
        "L,T",
        "half,one",
        "1,four",
        "(0.5),(2)",
        "(1e-3),(L/2)",
        "0.5 m,2 s",
        "=1/2,~2",
        "2,s",
        "NA,NA",
    ] {
        refuses(format!("x,t\n{row}\n0.5,2"), &["x", "t"], "row 2, column");
        refuses(format!("x,t\n{row}"), &["x", "t"], "row 2, column");
    }
    refuses("x,t\nm,s", &["x", "t"], "no row of numbers follows");
    reads("'x','t'\n'0.01','2\n1,1", &["x", "t"], &[&[0.01, 2.0], &[1.0, 1.0]]);
    reads("x,sex\n1,m\n2,f", &["x"], &[&[1.0], &[2.0]]);
    reads("x,t\n1,2\nx,t\n3,4", &["x", "t"], &[&[1.0, 2.0], &[3.0, 4.0]]);
    refuses("x,t,note\n1,2,\"\n3,4,\"\n5,6,", &["x", "t"], "row 2: a quote is never closed");
}

#[test]
fn a_mark_that_may_group_thousands_needs_proof() {
    for text in [
        "x;t\n1;900\n2;1.200",
        "x;t;u\n1;1.200;0,5",
        "x;t\n1;1.200\n0,5;2",
        "x\tt\n1\t1.200\n2\t900",
        "x,t\n1,\"1,200\"",
    ] {
        refuses(text, &["x", "t"], "is ambiguous");
    }
    refuses("x;t;u\n1;1,200;0.5", &["x", "t"], "is ambiguous");
    for text in ["x;t\n1;1.200\n0.5;9", "x;t\n1;1,200\n0,5;9", "x\tt\n1\t1,200\n0,5\t9", "x,t\n1,1.200\n.5,9"] {
        reads(text, &["x", "t"], &[&[1.0, 1.2], &[0.5, 9.0]]);
    }
    reads("x,t,probes\n0.5,1.125,\"1,2\"", &["x", "t"], &[&[0.5, 1.125]]);
    reads("x t\n1 1.200\n2 2.400", &["x", "t"], &[&[1.0, 1.2], &[2.0, 2.4]]);
}

#[test]
fn titles_carry_units_of_any_shape() {
    let titles =
        ["k (W/(m*K))", "k (1)", "k [1]", "k[W/(m K)]", "k (K) @ t=0", "k @ t=0", "\"k\n(W/m/K)\"", "\"k\r\nW/m/K\""];
    for title in titles {
        for separator in [",", ";", "\t", "  "] {
            reads(format!("{title}{separator}x (m)\n1{separator}2"), &["x", "k"], &[&[2.0, 1.0]]);
        }
    }
    reads("% Model: bar\n% x   T (K) @ t=0, p=1  u\n1 2 3", &["x", "T", "u"], &[&[1.0, 2.0, 3.0]]);
    refuses("x,T (K) @ t=0,T (K) @ t=1\n1,2,3", &["x", "T"], "could both be `T`");
    reads("x,\"note\n1,a\n2,\"b\"\n3,c", &["x"], &[&[1.0], &[2.0], &[3.0]]);
    refuses("x[1],t\n1,2", &["x", "t"], "no column is named `x`");
}

#[test]
fn a_header_may_be_parted_otherwise_than_its_rows() {
    for text in ["# x t\n5e-1,2", "x t\n0.5, 2", "# x,t\n0.5 2", "# x, t\n0.5\t2", "# id x t\n7,0.5,2", "x t\n0,5 2"] {
        reads(text, &["x", "t"], &[&[0.5, 2.0]]);
    }
}

#[test]
fn a_rounded_point_on_the_edge_is_on_the_edge() {
    let single = npy("<f4", "False", "1, 3", [0.1, PI as f32, 1.0].into_iter().flat_map(f32::to_le_bytes));
    for file in [single, "x,t,u\n0.10000000149011612,3.1415927,1".into(), "x,t,u\n0.1,3.141593,1".into()] {
        assert_eq!(bar("observe u", file).unwrap().problem.observations[0].coordinates, [[0.1], [PI]]);
    }
    for point in ["0.1000001,0", "0,3.1416", "-1e-9,0"] {
        assert!(bar("observe u", format!("x,t,u\n{point},1")).unwrap_err().contains("outside"), "{point}");
    }
}

#[test]
fn a_periodic_array_may_hold_both_ends() {
    let circle = || argument("x", Some((0.0, TAU)), true);
    let waves: [fn(f64) -> f64; 4] =
        [f64::sin, f64::cos, |x| 300.0 + 1e-3 * (2.0 * x).cos(), |x| (x + TAU / 64.0).cos()];
    for (wave, count) in waves.into_iter().flat_map(|wave| [(wave, 32), (wave, 33)]) {
        let sample = |place: usize| wave(TAU * place as f64 / 32.0);
        let line = table(&[circle()], array(&format!("{count},"), (0..count).map(sample))).unwrap();
        assert!((line.value(&[0], &[5.0]) - wave(5.0)).abs() < 1e-12, "{count}");
        let values = (0..count * 2 * 33).map(|place| sample(place / 66) * sample(place % 33));
        let arguments = [circle(), argument("y", Some((0.0, 1.0)), false), circle()];
        let block = table(&arguments, array(&format!("{count}, 2, 33"), values)).unwrap();
        assert!((block.value(&[0; 3], &[5.0, 0.5, 6.0]) / (wave(5.0) * wave(6.0)) - 1.0).abs() < 1e-12, "{count}");
    }
    assert!((table(&[circle()], array("3,", [7.0; 3])).unwrap().value(&[0], &[1.0]) - 7.0).abs() < 1e-14);
    let pulse = |x: f64| (-4.0 * (x - 3.0) * (x - 3.0)).exp();
    let nodes = || (0..=64).map(|place| TAU * f64::from(place) / 64.0);
    assert!(table(&[circle()], array("65,", nodes().map(pulse))).unwrap_err().message.contains("one step short"));
    let centred = table(&[circle()], array("64,", nodes().take(64).map(|x| pulse(x + 3.0 - PI)))).unwrap();
    assert!((centred.value(&[0], &[PI + 0.3]) - pulse(3.3)).abs() < 1e-12);
    let named = archive(&[("x.npy".into(), array("65,", nodes())), ("u.npy".into(), array("65,", nodes().map(pulse)))]);
    assert!((table(&[circle()], &named).unwrap().value(&[0], &[3.3]) - pulse(3.3)).abs() < 1e-12);
    assert_eq!(read(&named[..], &["u", "x"]).unwrap()[64], [pulse(TAU), TAU]);
    refuses(&named, &["t"], "no array `t`");
}

#[test]
fn a_workbook_is_read_from_the_sheet_that_has_the_columns() {
    let data = "Run 3, \"cold\"\n\n|probe|x (m)|u\n||m|K\n|#1|1.200|-2||a note\n|#2|900|3e2\n|||||another";
    let book = workbook(&[("Cover", "Measured in May"), ("Empty", ""), ("Data", data)]);
    reads(&book, &["x", "u"], &[&[1.2, -2.0], &[900.0, 300.0]]);
    refuses(&book, &["x", "v"], "sheet `Data`, row 3: no column is named `v`");
    refuses(workbook(&[("A", "x|u\n\n1|two")]), &["x", "u"], "sheet `A`, row 3, column 2 (`u`)");
    let two = workbook(&[("A", "x|k\n0|1\n1|2"), ("B", "x|g\n0|3\n1|5")]);
    refuses(&two, &["x"], "`A` and `B` both have");
    assert_eq!(table(&[argument("x", None, false)], &two).unwrap().value(&[0], &[0.5]), 4.0);
    refuses(&two[..two.len() / 2], &["x"], "cannot read data");
    refuses(archive(&[("content.xml".into(), Vec::new())]), &["x"], "an archive");
}
