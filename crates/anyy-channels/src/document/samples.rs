//! Random Markdown for property tests.

/// Separated by `¦`.
const PIECES: &str = "word ¦明天开会¦😀¦👨‍👩‍👧¦e\u{301}¦ ¦\n¦\n\n¦\r\n¦**bold** ¦*it* ¦~~gone~~ ¦`co*de` ¦**¦*¦_¦`¦``¦\\¦\
    \n```rust\n¦\n```\n¦\n> ¦\n- ¦\n    - ¦\n1. ¦\n# ¦\n---\n¦[a **b** `c`](https://a.example/x_y)¦[f](src/f.rs)¦\
    https://b.example/a_b ¦<b>¦<!channel>¦@everyone¦&¦\n\n| a | b |\n|---|---|\n| 1 | 2 |\n\n¦\"\t";

/// Up to `pieces` fragments of text and markup, well formed or not, with the odd very long run.
pub fn markdown(rng: &mut fastrand::Rng, pieces: usize) -> String {
    let choices: Vec<_> = PIECES.split('¦').collect();
    let piece = |rng: &mut fastrand::Rng| {
        let times = if rng.u8(..60) == 0 { rng.usize(..pieces) } else { 1 };
        choices[rng.usize(..choices.len())].repeat(times)
    };
    (0..rng.usize(1..pieces)).map(|_| piece(rng)).collect()
}
