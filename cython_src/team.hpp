// Threads for kernels whose whole call lasts a fraction of a millisecond.
//
// Waking a sleeping thread takes about as long as such a call, so helpers stay awake briefly between calls. A kernel
// cuts its work into the same tasks at any thread count, and tasks share no sums, so the count changes no result.
#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <mutex>
#include <new>
#include <system_error>
#include <thread>

namespace hdmi {

class Pool {
public:
    using Task = void (*)(void* job, int number);

    // Runs tasks 0..count on the calling thread and up to `helpers` others. A second caller works alone meanwhile.
    void run(Task task, void* job, int count, int helpers) {
        std::unique_lock<std::mutex> turn(turn_, std::defer_lock);
        if (helpers < 1 || count < 2 || !turn.try_lock()) {
            for (int number = 0; number < count; ++number) task(job, number);
            return;
        }
        hire(helpers < count ? helpers : count - 1);
        task_ = task, job_ = job, wanted_ = helpers, unfinished_ = count, has_failed_ = false;
        unclaimed_ = count;
        if (sleepers_) {
            std::lock_guard<std::mutex> lock(sleep_);
            alarm_.notify_all();
        }
        work(true);
        while (unfinished_) std::this_thread::yield();
        if (has_failed_) throw std::bad_alloc();
    }

private:
    static constexpr std::uint64_t FIRST = std::uint64_t(1) << 32;
    static constexpr std::chrono::microseconds AWAKE{1500};

    static bool any(std::uint64_t range) { return range / FIRST < range % FIRST; }

    // The caller takes tasks from the front and helpers from the back, so that from one kernel to the next each
    // finds the same samples in its cache.
    void work(bool from_the_front) {
        for (std::uint64_t range = unclaimed_; any(range);) {
            if (!unclaimed_.compare_exchange_weak(range, from_the_front ? range + FIRST : range - 1)) continue;
            try {
                task_(job_, int(from_the_front ? range / FIRST : range % FIRST - 1));
            } catch (const std::bad_alloc&) {
                has_failed_ = true;
            }
            --unfinished_;
            range = unclaimed_;
        }
    }

    void hire(int helpers) try {
        for (; hired_ < helpers; ++hired_) std::thread([this, rank = hired_] { serve(rank); }).detach();
    } catch (const std::system_error&) {  // the system allows no more threads, so those at hand do the work
    }

    void serve(int rank) {
        const auto is_wanted = [&] { return any(unclaimed_) && rank < wanted_; };
        for (;; work(false)) {
            const auto bedtime = std::chrono::steady_clock::now() + AWAKE;
            while (!is_wanted() && std::chrono::steady_clock::now() < bedtime) std::this_thread::yield();
            if (is_wanted()) continue;
            std::unique_lock<std::mutex> lock(sleep_);
            ++sleepers_;
            alarm_.wait(lock, is_wanted);
            --sleepers_;
        }
    }

    Task task_ = nullptr;
    void* job_ = nullptr;
    int hired_ = 0;
    std::atomic<std::uint64_t> unclaimed_{0};  // the first task in the high half, and the stop in the low one
    std::atomic<int> wanted_{0}, unfinished_{0}, sleepers_{0};
    std::atomic<bool> has_failed_{false};
    std::mutex turn_, sleep_;
    std::condition_variable alarm_;
};

// What every kernel is handed: the process's one pool, how many threads it may use, and the instruction set.
struct Team {
    std::uintptr_t pool;
    int threads, instruction_set;

    void run(Pool::Task task, void* job, int count) const {
        reinterpret_cast<Pool*>(pool)->run(task, job, count, threads - 1);
    }
    template <class Function> void each(int count, Function function) const {
        run([](void* job, int number) { (*static_cast<Function*>(job))(number); }, &function, count);
    }
};

}  // namespace hdmi
