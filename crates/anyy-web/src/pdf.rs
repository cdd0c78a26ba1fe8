//! PDF to text. The parser can panic, loop or exhaust memory on a damaged file, so it runs in a child process.

use std::io::{Read, Write};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use anyy_host::spawn::{Command, Environment};
use pdf_extract::{Document, PlainTextOutput};

const TIME_LIMIT: Duration = Duration::from_secs(45);
const MAX_TEXT_BYTES: usize = 5_000_000;

/// The text of a PDF, with a `[page N]` line before each page. It runs this program's hidden `extract-pdf` command,
/// so it works inside the `anyy` binary only.
pub async fn pdf_to_text(pdf: Vec<u8>) -> Result<String> {
    // Unlike the path of the executable, this link still works after an upgrade has replaced the file.
    let program = if cfg!(target_os = "linux") { "/proc/self/exe".into() } else { std::env::current_exe()? };
    let child = Command::new(program, Environment::empty()).arg("extract-pdf");
    let output = child.run(&pdf, TIME_LIMIT, MAX_TEXT_BYTES).await.context("cannot read the PDF")?;
    match output.status.code() {
        Some(0) => {
            let cut = if output.truncated { "\n[The rest is left out: the text is too long.]" } else { "" };
            Ok(anyy_text::decode(&output.stdout).into_owned() + cut)
        }
        Some(_) => bail!("cannot read the PDF: {}", anyy_text::one_line(&anyy_text::decode(&output.stderr), 300)),
        None => bail!("cannot read the PDF: it is damaged, or needs more memory than is allowed"),
    }
}

/// The child's side: a PDF on standard input, its text on standard output.
pub fn extract_pdf_from_stdin() -> Result<()> {
    // macOS does not enforce this limit, and relies on the parent's time limit alone.
    #[cfg(target_os = "linux")]
    {
        use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
        let limit = Some(getrlimit(Resource::Data).current.unwrap_or(u64::MAX).min(1 << 30));
        setrlimit(Resource::Data, Rlimit { current: limit, maximum: limit })?;
    }
    std::panic::set_hook(Box::new(|_| {}));

    let mut pdf = Vec::new();
    std::io::stdin().read_to_end(&mut pdf)?;
    let mut document =
        catch_unwind(|| Document::load_mem(&pdf)).ok().context("it is damaged")?.context("it is damaged")?;
    // Many files are encrypted with an empty password, only to restrict printing.
    ensure!(!document.is_encrypted() || document.decrypt("").is_ok(), "it needs a password");

    let mut stdout = std::io::stdout().lock();
    let mut has_text = false;
    for page in document.get_pages().into_keys() {
        let text = page_text(&document, page);
        has_text |= text.as_ref().is_some_and(|text| !text.is_empty());
        writeln!(stdout, "[page {page}]\n{}\n", text.as_deref().unwrap_or("(unreadable)"))?;
    }
    ensure!(has_text, "no text could be extracted; its pages may be scanned images");
    Ok(())
}

/// One page with an unsupported font must not cost the whole document.
fn page_text(document: &Document, page: u32) -> Option<String> {
    let mut text = String::new();
    let extract = || pdf_extract::output_doc_page(document, &mut PlainTextOutput::new(&mut text), page);
    catch_unwind(AssertUnwindSafe(extract)).ok()?.ok()?;
    text.retain(|c| c.is_whitespace() || !c.is_control());
    Some(crate::html::squeeze_blank_lines(&text))
}
