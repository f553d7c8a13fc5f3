// SPDX-License-Identifier: MIT OR GPL-2.0
/* /dev/simhca: a stream of frames, which the guest copies to and from the simulator's socket. */

#include <linux/miscdevice.h>
#include <linux/module.h>
#include <linux/uaccess.h>

#include "simhca.h"

#define ANSWER_TIMEOUT (30 * HZ)
/* Senders get their completions at once, so only this bounds what waits for a reader that has stalled. */
#define MOST_QUEUED_FRAMES 8192

static DEFINE_SPINLOCK(link_lock);
static DECLARE_WAIT_QUEUE_HEAD(readable);
static LIST_HEAD(outgoing);
static unsigned int queued_frames;

/* The one question that the simulator has yet to answer. */
static DEFINE_MUTEX(one_question);
static DECLARE_COMPLETION(answered);
static struct {
	u32 tag;
	bool is_open;
	void *answer;
	size_t answer_length;
	int result;
} asked;

struct frame *link_new_frame(enum frame_kind kind, u8 slot, size_t length, gfp_t flags)
{
	struct frame *frame = kmalloc(struct_size(frame, body, length), flags);

	if (frame)
		frame->header = (struct frame_header){ .length = cpu_to_be16(length), .kind = kind, .slot = slot };
	return frame;
}

/* Takes the frame over. It may be called in any context. */
void link_send(struct frame *frame)
{
	unsigned long flags;

	spin_lock_irqsave(&link_lock, flags);
	if (frame->header.kind == FRAME_DATAGRAM && queued_frames >= MOST_QUEUED_FRAMES) {
		kfree(frame);
	} else {
		list_add_tail(&frame->list, &outgoing);
		queued_frames++;
	}
	spin_unlock_irqrestore(&link_lock, flags);
	wake_up_interruptible(&readable);
}

/* Sleeps until the simulator has answered, as a driver does for a command to its firmware. */
int link_ask(enum frame_kind kind, u8 slot, const void *question, size_t length, void *answer, size_t answer_length)
{
	struct frame *frame = link_new_frame(kind, slot, length, GFP_KERNEL);
	int result;

	if (!frame)
		return -ENOMEM;
	memcpy(frame->body, question, length);

	mutex_lock(&one_question);
	spin_lock_irq(&link_lock);
	frame->header.tag = cpu_to_be32(++asked.tag);
	asked.is_open = true;
	asked.answer = answer;
	asked.answer_length = answer_length;
	asked.result = -ETIMEDOUT;
	reinit_completion(&answered);
	spin_unlock_irq(&link_lock);

	link_send(frame);
	wait_for_completion_timeout(&answered, ANSWER_TIMEOUT);

	spin_lock_irq(&link_lock);
	asked.is_open = false;
	result = asked.result;
	spin_unlock_irq(&link_lock);
	mutex_unlock(&one_question);
	return result;
}

static void take_answer(const struct frame_header *header, const void *body, size_t length)
{
	spin_lock_irq(&link_lock);
	if (asked.is_open && be32_to_cpu(header->tag) == asked.tag) {
		if (header->kind == FRAME_REFUSED) {
			pr_err("simhca: %.*s\n", (int)length, (const char *)body);
			asked.result = -EINVAL;
		} else if (length == asked.answer_length) {
			memcpy(asked.answer, body, length);
			asked.result = 0;
		} else {
			asked.result = -ENODATA;
		}
		complete(&answered);
	}
	spin_unlock_irq(&link_lock);
}

static size_t frame_size(const struct frame_header *header)
{
	return sizeof(*header) + be16_to_cpu(header->length);
}

static struct frame *next_frame_within(size_t room)
{
	struct frame *frame;

	spin_lock_irq(&link_lock);
	frame = list_first_entry_or_null(&outgoing, struct frame, list);
	if (frame && frame_size(&frame->header) <= room) {
		list_del(&frame->list);
		queued_frames--;
	} else {
		frame = NULL;
	}
	spin_unlock_irq(&link_lock);
	return frame;
}

/* Gives as many whole frames as fit. */
static ssize_t link_read(struct file *file, char __user *buffer, size_t room, loff_t *position)
{
	struct frame *frame;
	size_t done = 0;

	if (room < sizeof(struct frame_header) + LONGEST_BODY)
		return -EINVAL;
	if (wait_event_interruptible(readable, !list_empty(&outgoing)))
		return -ERESTARTSYS;
	while ((frame = next_frame_within(room - done))) {
		size_t size = frame_size(&frame->header);
		bool failed = copy_to_user(buffer + done, (u8 *)frame + offsetof(struct frame, header), size);

		kfree(frame);
		if (failed)
			return -EFAULT;
		done += size;
	}
	return done;
}

/* Takes the stream in pieces of any size, from a single writer. */
static ssize_t link_write(struct file *file, const char __user *buffer, size_t count, loff_t *position)
{
	static u8 incoming[sizeof(struct frame_header) + LONGEST_BODY];
	static size_t filled;
	const struct frame_header *header = (void *)incoming;
	const u8 *body = incoming + sizeof(*header);
	size_t done = 0;

	while (done < count) {
		size_t wanted = filled < sizeof(*header) ? sizeof(*header) : frame_size(header);
		size_t piece = min(wanted - filled, count - done);

		if (wanted > sizeof(incoming))
			return -EMSGSIZE;
		if (copy_from_user(incoming + filled, buffer + done, piece))
			return -EFAULT;
		filled += piece;
		done += piece;
		if (filled < sizeof(*header) || filled < frame_size(header))
			continue;

		filled = 0;
		if (header->kind == FRAME_ANSWER || header->kind == FRAME_REFUSED)
			take_answer(header, body, be16_to_cpu(header->length));
		else
			adapter_receive(header, body, be16_to_cpu(header->length));
	}
	return done;
}

static const struct file_operations link_operations = {
	.owner = THIS_MODULE,
	.read = link_read,
	.write = link_write,
};

static struct miscdevice link_device = {
	.minor = MISC_DYNAMIC_MINOR,
	.name = "simhca",
	.fops = &link_operations,
};

int link_register(void)
{
	return misc_register(&link_device);
}
