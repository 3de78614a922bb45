// Finds the joint angles that put an arm's hand on a target, by Newton's method on a network that
// has learned the arm. Each target has a thread, and all of them share the one model.
//
//     reach arm.safetensors
#include <array>
#include <cmath>
#include <cstdio>
#include <future>
#include <memory>
#include <stdexcept>
#include <vector>

#include <nnc.h>

using Pair = std::array<float, 2>;
using Model = std::unique_ptr<nnc_model, decltype(&nnc_model_free)>;

static void check(nnc_status status) {
    if (status != NNC_OK) throw std::runtime_error(nnc_status_message(status));
}

static Model load_arm(const char *path) {
    nnc_model *loaded;
    check(nnc_model_load(path, &loaded));
    Model arm(loaded, nnc_model_free);
    if (nnc_model_type(loaded) != NNC_FLOAT32 || nnc_model_inputs(loaded) != 2 ||
        nnc_model_outputs(loaded) != 2)
        throw std::runtime_error("the model is not a float32 network from two angles to a point");
    return arm;
}

static Pair angles_for(const nnc_model *arm, Pair target) {
    std::vector<char> scratch(nnc_scratch_size(arm));
    Pair angles = {0.7f, 1.4f}, hand;
    float slopes[2][2];
    for (int step = 0; step < 40; step++) {
        check(nnc_jacobian(arm, angles.data(), 1, hand.data(), slopes, scratch.data()));
        const float x = target[0] - hand[0], y = target[1] - hand[1], damping = 0.5f;
        const float determinant = slopes[0][0] * slopes[1][1] - slopes[0][1] * slopes[1][0];
        angles[0] += damping * (slopes[1][1] * x - slopes[0][1] * y) / determinant;
        angles[1] += damping * (slopes[0][0] * y - slopes[1][0] * x) / determinant;
    }
    return angles;
}

int main(int argc, char **argv) try {
    if (argc != 2) throw std::runtime_error("usage: reach MODEL");
    const Model arm = load_arm(argv[1]);
    const std::vector<Pair> targets = {{1.2f, 0.9f}, {0.3f, 1.6f}, {-0.6f, 1.1f}, {0.8f, 0.6f}};
    std::vector<std::future<Pair>> answers;
    for (Pair target : targets)
        answers.push_back(std::async(std::launch::async, angles_for, arm.get(), target));

    bool all_reached = true;
    for (size_t i = 0; i < targets.size(); i++) {
        const auto [shoulder, elbow] = answers[i].get();
        const auto [x, y] = targets[i];
        const float miss = std::hypot(std::cos(shoulder) + std::cos(shoulder + elbow) - x,
                                      std::sin(shoulder) + std::sin(shoulder + elbow) - y);
        std::printf("(%4.1f, %4.1f): shoulder %5.2f, elbow %4.2f; the real arm misses by %.3f\n", x,
                    y, shoulder, elbow, miss);
        all_reached &= miss < 0.02f;
    }
    return all_reached ? 0 : 1;
} catch (const std::exception &error) {
    std::fprintf(stderr, "reach: %s\n", error.what());
    return 1;
}
