//! The text of PDFs and office documents.

use std::io::{Cursor, Write};

use anyy_testkit::{Agent, assert_has};
use serde_json::json;
use zip::ZipWriter;
use zip::write::SimpleFileOptions;

/// A PDF with a line of text on each page.
pub fn pdf(pages: &[&str]) -> Vec<u8> {
    let kids: String = (0..pages.len()).map(|page| format!("{} 0 R ", 4 + 2 * page)).collect();
    let mut objects = vec![
        "<< /Type /Catalog /Pages 2 0 R >>".to_owned(),
        format!("<< /Type /Pages /Kids [{kids}] /Count {} >>", pages.len()),
        "<< /Type /Font /Subtype /Type1 /BaseFont /Helvetica >>".to_owned(),
    ];
    for text in pages {
        let (next, stream) = (objects.len() + 2, format!("BT /F 12 Tf 72 700 Td ({text}) Tj ET"));
        let resources = "/MediaBox [0 0 612 792] /Resources << /Font << /F 3 0 R >> >>";
        objects.push(format!("<< /Type /Page /Parent 2 0 R {resources} /Contents {next} 0 R >>"));
        objects.push(format!("<< /Length {} >>\nstream\n{stream}\nendstream", stream.len()));
    }
    let (mut file, mut table) = ("%PDF-1.4\n".to_owned(), "0000000000 65535 f \n".to_owned());
    for (index, object) in objects.iter().enumerate() {
        table += &format!("{:010} 00000 n \n", file.len());
        file += &format!("{} 0 obj\n{object}\nendobj\n", index + 1);
    }
    let (size, start) = (objects.len() + 1, file.len());
    format!("{file}xref\n0 {size}\n{table}trailer\n<< /Size {size} /Root 1 0 R >>\nstartxref\n{start}\n%%EOF\n").into()
}

fn package(parts: &[(&str, &str)]) -> Vec<u8> {
    let mut zip = ZipWriter::new(Cursor::new(Vec::new()));
    for (name, xml) in parts {
        zip.start_file(*name, SimpleFileOptions::default()).unwrap();
        zip.write_all(xml.as_bytes()).unwrap();
    }
    zip.finish().unwrap().into_inner()
}

#[track_caller]
fn read(file: Vec<u8>, status: &str) -> String {
    let agent = Agent::new("");
    agent.write("file", file);
    agent.call("read_file", json!({"path": "file"})).expect(status).content
}

#[test]
fn a_pdf_is_read_page_by_page() {
    assert_has(&read(pdf(&["Rent is due", "Signed"]), "success"), &["[page 1]\nRent is due", "[page 2]\nSigned"]);
    assert_has(&read(pdf(&[""]), "error"), &["scanned images"]);
    assert_has(&read(b"%PDF-1.4 and no more".into(), "error"), &["damaged"]);
}

#[test]
fn a_word_document_keeps_headings_and_tables_and_drops_deleted_text() {
    let xml = r#"<w:document xmlns:w="w"><w:body>
        <w:p><w:pPr><w:pStyle w:val="Heading2"/></w:pPr><w:r><w:t>Terms</w:t></w:r></w:p>
        <w:p><w:r><w:t>Pay </w:t></w:r><w:del><w:r><w:t>90</w:t></w:r></w:del><w:ins><w:r><w:t>80 &amp; go</w:t></w:r></w:ins></w:p>
        <w:tbl><w:tr><w:tc><w:p><w:r><w:t>a</w:t></w:r></w:p></w:tc><w:tc><w:p/></w:tc><w:tc><w:p><w:r><w:t>c</w:t></w:r></w:p></w:tc></w:tr></w:tbl>
        </w:body></w:document>"#;
    assert_eq!(read(package(&[("word/document.xml", xml)]), "success"), "## Terms\nPay 80 & go\na\t\tc");
}

fn workbook(rows: &str) -> Vec<u8> {
    package(&[
        ("xl/workbook.xml", r#"<workbook xmlns:r="r"><sheet name="Costs" r:id="a"/></workbook>"#),
        ("xl/_rels/workbook.xml.rels", r#"<all><Relationship Id="a" Target="/xl/one.xml"/></all>"#),
        ("xl/sharedStrings.xml", "<sst><si><r><t>Ren</t></r><r><t>t</t></r></si></sst>"),
        ("xl/styles.xml", r#"<cellXfs><xf numFmtId="0"/><xf numFmtId="14"/><xf numFmtId="9"/></cellXfs>"#),
        ("xl/one.xml", &format!(r#"<worksheet xmlns:x="x"><sheetData>{rows}</sheetData></worksheet>"#)),
    ])
}

#[test]
fn a_workbook_gives_values_as_they_are_shown_and_in_their_columns() {
    let rows = r#"<row><c r="A1" t="s"><v>0</v></c><c r="C1" s="1"><v>45352</v></c><c r="D1" s="2"><v>0.07</v></c></row>
        <row><c r="B2"><v>0.30000000000000004</v></c><c r="C2"><f>B2*2</f></c><c r="D2" t="b"><v>1</v></c></row>"#;
    assert_eq!(read(workbook(rows), "success"), "[sheet Costs]\nRent\t\t2024-03-01\t7%\n\t0.3\t=B2*2\tTRUE");
}

#[test]
fn a_long_sheet_loses_no_row() {
    let rows: String = (0..4500).map(|number| format!(r#"<row x:height="1"><c><v>{number}</v></c></row>"#)).collect();
    assert!(read(workbook(&rows), "success").lines().skip(1).eq((0..4500).map(|number| number.to_string())));
}

#[test]
fn slides_come_in_the_order_of_the_presentation() {
    let links = r#"<all><Relationship Id="a" Target="1.xml"/><Relationship Id="b" Target="2.xml"/></all>"#;
    let file = package(&[
        ("ppt/presentation.xml", r#"<list xmlns:r="r"><sldId id="7" r:id="b"/><sldId id="8" r:id="a"/></list>"#),
        ("ppt/_rels/presentation.xml.rels", links),
        ("ppt/1.xml", "<sld><p><t>End</t></p></sld>"),
        ("ppt/2.xml", "<sld><p><t>Start</t></p></sld>"),
    ]);
    assert_eq!(read(file, "success"), "[slide 1]\nStart\n[slide 2]\nEnd");
}

#[test]
fn an_open_document_sheet_is_not_padded_out() {
    let xml = r#"<spreadsheet xmlns:t="urn:oasis:names:tc:opendocument:xmlns:text:1.0"><table name="Costs">
        <table-row><table-cell number-columns-repeated="2"><t:p>5</t:p></table-cell><table-cell number-columns-repeated="16000"/></table-row>
        <table-row number-rows-repeated="1000000"><table-cell number-columns-repeated="16000"/></table-row>
        </table></spreadsheet>"#;
    assert_eq!(read(package(&[("content.xml", xml)]), "success"), "[sheet Costs]\n5\t5");
}

#[test]
fn a_broken_archive_is_refused_and_the_gateway_lives() {
    assert_has(&read(package(&[("a.txt", "a")]), "error"), &["no office document"]);
    assert_has(&read(package(&[("word/document.xml", "<w:p>")]), "error"), &["damaged"]);
    let entities = r#"<!DOCTYPE a [<!ENTITY e SYSTEM "other.xml">]><p><t>&e;</t></p>"#;
    assert_has(&read(package(&[("word/document.xml", entities)]), "error"), &["damaged"]);
    let deep = "<p>".repeat(200_000) + &"</p>".repeat(200_000);
    assert_has(&read(package(&[("word/document.xml", &deep)]), "error"), &["nested"]);
}
