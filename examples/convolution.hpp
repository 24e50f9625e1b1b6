// A convolution in NHWC, as a contraction over the channels of a view that each tap of the filter shifts.
#pragma once

#include <kernelmill/define.hpp>

namespace convolution {

namespace km = kernelmill;

constexpr km::dim<"image"> image;
constexpr km::dim<"row"> row;
constexpr km::dim<"column"> column;
constexpr km::dim<"channel"> channel;
constexpr km::dim<"filter"> filter;
constexpr km::dim<"tap row"> tap_row;
constexpr km::dim<"tap column"> tap_column;
constexpr km::dim<"pixel"> pixel;

constexpr auto x = km::tensor<"x", km::bf16>(image, row, column, channel);
constexpr auto w = km::tensor<"w", km::bf16>(filter, tap_row, tap_column, channel);
// The pixels of all images, row by row, so that small images fill their tiles too.
constexpr auto y = km::tensor<"y", km::bf16>(pixel, filter);
constexpr auto padding = km::scalar<"padding", km::u32>();

constexpr auto tap = km::counter<"tap">();
constexpr auto down = tap / km::extent(tap_column);
constexpr auto across = tap % km::extent(tap_column);
constexpr auto out_columns = km::extent(column) + 2 * padding + 1 - km::extent(tap_column);
constexpr auto out_rows = km::extent(row) + 2 * padding + 1 - km::extent(tap_row);
constexpr auto line = km::index(pixel) / out_columns;
// A place outside the image reads zero, which is the padding. A pixel's channels are copied straight to LDS.
constexpr auto shifted = km::gather(x, image = line / out_rows, row = line % out_rows + down - padding,
                                    column = km::index(pixel) % out_columns + across - padding);
constexpr auto taps = km::gather(w, tap_row = down, tap_column = across);
constexpr auto sums = km::variable<"sums", km::f32>(pixel, filter);

constexpr auto kernel = km::kernel<"convolution">(km::for_each_workgroup(km::tiles(pixel), km::tiles(filter))(
    km::for_each(km::range(tap, 0, km::extent(tap_row) * km::extent(tap_column)))(
        km::for_each(km::tiles(channel))(sums += km::contract<km::f32>(shifted, taps, channel))),
    km::store(y, km::cast<km::bf16>(sums))));

} // namespace convolution
