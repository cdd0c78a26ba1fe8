//! Finding tools by a few words.

/// What a word counts for in a name, against 1 in a description.
const NAME_WEIGHT: f64 = 3.0;
const MOST_TERMS: usize = 32;

/// The places in `tools`, which are pairs of name and description, of those that match: the best first.
/// A rare word counts for more than a common one.
pub fn rank(query: &str, tools: &[(&str, &str)]) -> Vec<usize> {
    let lowered: Vec<_> = tools.iter().map(|(name, text)| (name.to_lowercase(), text.to_lowercase())).collect();
    let mut scores = vec![0.0; tools.len()];
    let query = query.trim().to_lowercase();
    for term in terms(&query) {
        let weight = |(name, text): &(String, String)| match (starts_word(name, &term), starts_word(text, &term)) {
            (true, _) => NAME_WEIGHT,
            (false, found) => f64::from(u8::from(found)),
        };
        let weights: Vec<f64> = lowered.iter().map(weight).collect();
        let matching = weights.iter().filter(|weight| **weight > 0.0).count();
        let rarity = (1.0 + tools.len() as f64 / matching.max(1) as f64).ln();
        scores.iter_mut().zip(weights).for_each(|(score, weight)| *score += weight * rarity);
    }
    let mut found: Vec<usize> = (0..tools.len()).filter(|&place| scores[place] > 0.0).collect();
    found.sort_by(|&a, &b| {
        let exact = |place: usize| lowered[place].0 == query;
        (exact(b).cmp(&exact(a))).then(scores[b].total_cmp(&scores[a])).then(tools[a].0.len().cmp(&tools[b].0.len()))
    });
    found
}

/// Words without a plural `s`. Scripts that have no spaces give pairs of characters.
fn terms(query: &str) -> Vec<String> {
    let mut terms = Vec::new();
    for word in query.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()) {
        let letters: Vec<char> = word.chars().collect();
        for run in letters.chunk_by(|a, b| is_unspaced(*a) == is_unspaced(*b)) {
            match run {
                [first, _, _, ..] if is_unspaced(*first) => terms.extend(run.windows(2).map(String::from_iter)),
                [stem @ .., 's'] if stem.len() > 2 => terms.push(String::from_iter(stem)),
                _ => terms.push(String::from_iter(run)),
            }
        }
    }
    terms.truncate(MOST_TERMS);
    terms
}

fn is_unspaced(c: char) -> bool {
    matches!(c, '\u{3040}'..='\u{9fff}')
}

/// Short terms must begin a word, so that `id` does not find `video`. Longer ones may sit inside `createissue`.
fn starts_word(text: &str, term: &str) -> bool {
    let anywhere = term.len() > 3 || !term.is_ascii();
    let at_start = |place: usize| place == 0 || !text.as_bytes()[place - 1].is_ascii_alphanumeric();
    text.match_indices(term).any(|(place, _)| anywhere || at_start(place))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_fitting_tool_comes_first() {
        let tools = [
            ("mcp_hub_list_issue_comments", "List the comments of an issue"),
            ("mcp_hub_list_issues", "List a repository's open tickets"),
            ("mcp_hub_createissue", "Open a new ticket"),
            ("mcp_film_video", "Play a video"),
            ("mcp_lark_send", "向群聊发送消息"),
        ];
        let first = |query| rank(query, &tools).first().map(|&place| tools[place].0);
        assert_eq!(first("list issues"), Some("mcp_hub_list_issues"));
        assert_eq!(first("Create an issue"), Some("mcp_hub_createissue"));
        assert_eq!(first("mcp_hub_list_issue_comments"), Some("mcp_hub_list_issue_comments"));
        assert_eq!(first("给同事发送一条消息"), Some("mcp_lark_send"));
        assert_eq!(first("id"), None);
    }
}
