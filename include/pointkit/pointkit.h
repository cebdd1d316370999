#pragma once

#include "pointkit/adaptive_max_pool3d.h"
#include "pointkit/adjacent_difference.h"
#include "pointkit/chamfer.h"
#include "pointkit/coalesce_sparse.h"
#include "pointkit/context.h"
#include "pointkit/dtype.h"
#include "pointkit/error.h"
#include "pointkit/settings.h"
#include "pointkit/stack_group_points.h"
#include "pointkit/view.h"
