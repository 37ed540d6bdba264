//! Unpacking container images while the API server starts, which leaves a core idle. On a slow
//! machine the first pods would otherwise wait for it.

use std::time::Duration;

use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use hyper_util::rt::{TokioExecutor, TokioIo};
use pricelist::image::ImageRef;

const SOCKET: &str = "/run/containerd/containerd.sock";

/// Has containerd pull each image from the node's own registry, in order. A failure is not
/// reported: the kubelet meets it again, and names it on the pod that it concerns.
pub async fn one_by_one(images: &[ImageRef], is_wanted: impl Fn() -> bool) {
    for image in images.iter().take_while(|_| is_wanted()) {
        while is_wanted() && pull(image).await.is_err() {
            tokio::time::sleep(Duration::from_millis(250)).await;
        }
    }
}

/// Calls `PullImage` of the container runtime interface. It fails only if containerd is not up.
async fn pull(image: &ImageRef) -> anyhow::Result<()> {
    let socket = TokioIo::new(tokio::net::UnixStream::connect(SOCKET).await?);
    let (mut sender, connection) =
        hyper::client::conn::http2::handshake(TokioExecutor::new(), socket).await?;
    tokio::spawn(connection);
    let request = http::Request::post("http://containerd/runtime.v1.ImageService/PullImage")
        .header("content-type", "application/grpc")
        .body(Full::new(Bytes::from(message(&image.to_string()))))?;
    let (head, body) = sender.send_request(request).await?.into_parts();
    body.collect().await?;
    let complaint = head
        .headers
        .get("grpc-message")
        .and_then(|text| text.to_str().ok());
    anyhow::ensure!(!complaint.is_some_and(|text| text.contains("not initialized")));
    Ok(())
}

/// `PullImageRequest { image: ImageSpec { image: name } }` in a gRPC frame.
fn message(name: &str) -> Vec<u8> {
    let request = first_field(&first_field(name.as_bytes()));
    [&[0], &(request.len() as u32).to_be_bytes()[..], &request].concat()
}

fn first_field(content: &[u8]) -> Vec<u8> {
    let (mut field, mut length) = (vec![0x0a], content.len());
    while length >= 0x80 {
        field.push(length as u8 | 0x80);
        length >>= 7;
    }
    [&field, &[length as u8][..], content].concat()
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_long_name_gets_two_bytes_of_length() {
        assert_eq!(super::message("a"), [0, 0, 0, 0, 5, 0x0a, 3, 0x0a, 1, b'a']);
        let long = super::message(&"a".repeat(130));
        assert_eq!(long[..11], [0, 0, 0, 0, 136, 0x0a, 0x85, 1, 0x0a, 0x82, 1]);
    }
}
