// A batch of prompts, and the tokens that follow them.
#pragma once

#include "transformer.hpp"

#include <numeric>

namespace decoder {

using tokens = std::vector<int>;

class generation {
public:
    /// Makes room for `count` tokens after each prompt, and prepares every kernel. It launches nothing.
    generation(km::device const& device, config const& model, weights const& held, std::vector<tokens> const& prompts,
               int count, km::sample_options const& sampling)
        : device_(device), words_(model.words), prompts_(prompts), room_(checked_room(model, prompts, count)),
          model_(device, model, held, rows()), prefill_(device), step_(device) {
        lay_out(model);
        km::executable const advance = km::compile(kernels::advance(), device);
        int const batch = cache_.sequences;
        auto const each = [&](auto& memory) { return km::view(memory, {batch}); };
        auto const add = [&](calls& list, pass const& rows, km::buffer<int> const& last_rows) {
            model_.add_layers(list, rows, cache_);
            model_.add_logits(list, batch, last_rows, logits_);
            list.add("sample", km::sample, km::prepare_sample,
                     {km::view(logits_, {batch, words_}), each(next_.tokens), each(seeds_)}, sampling);
            list.add("advance", advance,
                     {{"tokens", each(next_.tokens)},
                      {"positions", each(next_.positions)},
                      {"slots", each(next_.slots)},
                      {"lengths", each(cache_.lengths)},
                      {"seeds", each(seeds_)},
                      {"pages", km::view(cache_.pages, {batch, cache_.pages_each})},
                      {"history", km::view(history_, {batch, room_})}});
        };
        add(prefill_, whole_, last_rows_);
        add(step_, next_, {});
        calls::prepare({&prefill_, &step_});
        recorded_ = km::record(device, step_);
    }
    generation(generation const&) = delete;
    generation& operator=(generation const&) = delete;

    /// Starts again from the prompts, and gives each its first new token.
    void start() {
        tokens lengths;
        std::vector<std::uint64_t> seeds;
        for (tokens const& prompt : prompts_) {
            seeds.push_back(std::uint64_t{lengths.size()} << 32U);
            lengths.push_back(static_cast<int>(prompt.size()));
        }
        device_.write(cache_.lengths, 0, lengths);
        device_.write(seeds_, 0, seeds);
        prefill_();
        made_ = 1;
    }

    /// Queues one more token for each sequence.
    void step() {
        recorded_.value().replay();
        ++made_;
    }

    tokens new_tokens(std::size_t sequence) const {
        return device_.read(history_, sequence * room_ + prompts_.at(sequence).size(), made_);
    }

    /// (sequence, word): those that the latest tokens were drawn from.
    std::vector<float> logits() const { return device_.download(logits_); }

    /// (token of any prompt, word), straight after `start`.
    std::vector<float> logits_of_prompts() {
        auto all = device_.allocate<float>(std::size_t{1} * rows() * words_);
        calls list(device_);
        model_.add_logits(list, rows(), {}, all);
        list();
        return device_.download(all);
    }

private:
    static int checked_room(config const& model, std::vector<tokens> const& prompts, int count) {
        std::size_t longest = 0;
        for (tokens const& prompt : prompts) {
            auto const is_word = [&](int token) { return token >= 0 && token < model.words; };
            if (prompt.empty() || !std::ranges::all_of(prompt, is_word)) {
                fail("a prompt is one or more token ids from 0 to {}", model.words - 1);
            }
            longest = std::max(longest, prompt.size());
        }
        // An f32 holds each position exactly.
        if (std::size_t const most = 1 << 24;
            prompts.empty() || count < 1 || prompts.size() * (longest + count) > most) {
            fail("there must be a prompt and a new token, and at most {} tokens in all", most);
        }
        return static_cast<int>(longest) + count;
    }

    int rows() const {
        return std::accumulate(prompts_.begin(), prompts_.end(), 0,
                               [](int sum, tokens const& prompt) { return sum + static_cast<int>(prompt.size()); });
    }

    /// Sequences take pages in turn, as they would from a pool while they grow together.
    void lay_out(config const& model) {
        int const batch = static_cast<int>(prompts_.size());
        int const pages_each = (room_ + kernels::page_size - 1) / kernels::page_size;
        tokens pages, words, positions, slots, starts{0}, last_rows;
        int longest = 0;
        for (int sequence = 0; sequence < batch; ++sequence) {
            for (int page = 0; page < pages_each; ++page) {
                pages.push_back(page * batch + sequence);
            }
            for (int position = 0; int const word : prompts_[sequence]) {
                int const page = pages[sequence * pages_each + position / kernels::page_size];
                words.push_back(word);
                slots.push_back(page * kernels::page_size + position % kernels::page_size);
                positions.push_back(position++);
                longest = std::max(longest, position);
            }
            starts.push_back(static_cast<int>(words.size()));
            last_rows.push_back(starts.back() - 1);
        }
        auto const each = [&] { return device_.allocate<int>(batch); };
        whole_ = {
            rows(), device_.upload(words), device_.upload(positions), device_.upload(slots), device_.upload(starts),
            longest};
        next_ = {batch, each(), each(), each()};
        cache_ = {batch, pages_each, device_.upload(pages), each()};
        for (int layer = 0; layer < model.layers; ++layer) {
            cache_.layers.push_back(
                device_.allocate<km::bf16>(pages.size() * kernels::page_size * 2 * model.kv_heads * model.depth));
        }
        last_rows_ = device_.upload(last_rows);
        history_ = device_.allocate<int>(prompts_.size() * room_);
        seeds_ = device_.allocate<std::uint64_t>(batch);
        logits_ = device_.allocate<float>(prompts_.size() * words_);
    }

    km::device device_;
    int words_;
    std::vector<tokens> prompts_;
    /// For each sequence's tokens.
    int room_;
    transformer model_;
    pass whole_, next_;
    paged_cache cache_;
    km::buffer<int> last_rows_, history_;
    km::buffer<std::uint64_t> seeds_;
    km::buffer<float> logits_;
    calls prefill_, step_;
    std::optional<km::recording> recorded_;
    std::size_t made_ = 0;
};

} // namespace decoder
