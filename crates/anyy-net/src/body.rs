//! Reading a response without trusting its size.

use reqwest::Response;

/// Why a body could not be read.
#[derive(Debug, thiserror::Error)]
pub enum BodyError {
    /// It is longer than this many bytes.
    #[error("the response is larger than the limit of {0} bytes")]
    TooLarge(usize),
    /// The connection failed or timed out.
    #[error("{0}")]
    Transport(String),
}

/// The whole body, if it has at most `limit` bytes after decompression.
pub async fn read_body(response: Response, limit: usize) -> Result<Vec<u8>, BodyError> {
    if response.content_length().is_some_and(|length| length > limit as u64) {
        return Err(BodyError::TooLarge(limit));
    }
    match read_prefix(response, limit).await? {
        (body, false) => Ok(body),
        (_, true) => Err(BodyError::TooLarge(limit)),
    }
}

/// The first `limit` bytes of the body after decompression, and whether more followed.
pub async fn read_prefix(mut response: Response, limit: usize) -> Result<(Vec<u8>, bool), BodyError> {
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(|error| BodyError::Transport(crate::describe(error)))? {
        let room = limit - body.len();
        body.extend_from_slice(&chunk[..chunk.len().min(room)]);
        if chunk.len() > room {
            return Ok((body, true));
        }
    }
    Ok((body, false))
}
