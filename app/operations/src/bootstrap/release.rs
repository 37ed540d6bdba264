//! Publishing the controller, so that clusters can be set up without a registry of their own.

use std::sync::Arc;

use pricelist::fetch::Fetcher;
use pricelist::image::ImageRef;
use pricelist::publish::push_chart;
use wording::Message;

use super::image;
use crate::Reporter;

/// Pushes this program as the controller's image, and the chart that installs that image. Gives
/// the image's pinned name and the chart's address.
pub async fn publish_controller(
    fetcher: &Fetcher,
    registry: &str,
    reporter: &Arc<dyn Reporter>,
) -> Result<(ImageRef, ImageRef), Message> {
    let registry = ImageRef::prefix(registry)?;
    let image = image::push(fetcher, &image::place_in(&registry)?, reporter).await?;
    let (files, charts) = (kubepkg::install_chart(&image), registry.join("charts")?);
    let chart = push_chart(&fetcher.online()?, &files, &charts).await?;
    Ok((image, chart))
}
