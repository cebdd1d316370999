#pragma once

#include <cstdint>
#include <optional>

#include "core/device.h"
#include "ops/conv/sites.h"
#include "pointkit/sparse_conv.h"

namespace pointkit {

struct Convolution {
  const ConstView& features;
  const ConstView& weight;
  const ConstView& idx;

  [[nodiscard]] std::int64_t inputs() const { return features.extent(0); }
  [[nodiscard]] std::int64_t outputs() const { return idx.extent(0); }
  [[nodiscard]] std::int64_t positions() const { return idx.extent(1); }
  [[nodiscard]] std::int64_t channels_in() const { return weight.extent(-1); }
  [[nodiscard]] std::int64_t channels_out() const { return weight.extent(0); }
};

}  // namespace pointkit

namespace pointkit::backend {

/// Also copies the outputs, of which there is at least one, to `out.coords`.
template <Device>
void look_up_sites(const ConstView& inputs, const ConstView& outputs, const SiteLookup& lookup,
                   const KernelMapOutputs& out, const Context& context);

/// There is at least one input.
template <Device>
std::int64_t spread_sites(const ConstView& inputs, const SiteSpread& spread,
                          const Allocate<KernelMapOutputs>& allocate, const Context& context);

template <Device>
void sparse_conv(const Convolution& conv, const std::optional<ConstView>& bias, const View& y,
                 const Context& context);

/// None of the gradients that are asked for is empty.
template <Device>
void sparse_conv_grad(const Convolution& conv, const ConstView& grad_y, const ConvGradients& out,
                      const Context& context);

}  // namespace pointkit::backend
