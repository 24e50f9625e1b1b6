// Properties that more than one pass can establish.
#pragma once

namespace kernelmill::detail::property {

/// Operations work on the current tiles, and no contraction or reduction is left. Tile programs start here.
struct tiled {};
/// Every LDS access is ordered against those of other waves, and the loops have their final shape.
struct synchronized {};

} // namespace kernelmill::detail::property
