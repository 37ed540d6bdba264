//! Versions, the signed index, the resolver, recipes, charts, images and publishing.
