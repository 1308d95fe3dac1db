package actions

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
)

func TestAMirrorCatchesUpAfterALostWatch(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		lists, watches := make(chan []string, 1), make(chan *watch.FakeWatcher, 1)
		nodes := &cache.ListWatch{
			ListWithContextFunc: func(context.Context, metav1.ListOptions) (runtime.Object, error) {
				list := &corev1.NodeList{}
				for _, name := range <-lists {
					list.Items = append(list.Items, corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}})
				}
				return list, nil
			},
			WatchFuncWithContext: func(context.Context, metav1.ListOptions) (watch.Interface, error) {
				watcher := watch.NewFake()
				watches <- watcher
				return watcher, nil
			},
		}
		var changed []string
		m := follow(t.Context(), source{nodes, agentPages}, func(n *corev1.Node) *string { return &n.Name }, func(name *string) { changed = append(changed, *name) })
		lists <- []string{"stays", "goes"}
		synctest.Wait()
		before, _ := m.news()
		changed = nil

		lists <- []string{"stays", "comes"}
		(<-watches).Error(&apierrors.NewResourceExpired("too old").ErrStatus)
		time.Sleep(time.Minute)
		synctest.Wait()
		values, _ := m.news()
		assert.Equal(t, []*string{new("comes"), new("stays")}, values)
		assert.Same(t, before[1], values[1], "what has not changed is held once")
		assert.ElementsMatch(t, []string{"goes", "comes"}, changed)
	})
}

func TestOnlyACommandListsFromTheCacheAndNotOnceThatHasExpired(t *testing.T) {
	for pages, want := range map[paging][]metav1.ListOptions{
		agentPages:   {{Limit: 250}, {Limit: 250, Continue: "more"}, {Limit: 250}},
		commandPages: {{Limit: 2000, ResourceVersion: "1", ResourceVersionMatch: "NotOlderThan"}, {Limit: 2000, Continue: "more"}, {Limit: 2000}},
	} {
		synctest.Test(t, func(t *testing.T) {
			var asked []metav1.ListOptions
			nodes := &cache.ListWatch{
				ListWithContextFunc: func(_ context.Context, options metav1.ListOptions) (runtime.Object, error) {
					switch asked = append(asked, options); len(asked) {
					case 1:
						return &corev1.NodeList{ListMeta: metav1.ListMeta{Continue: "more"}}, nil
					case 2:
						return nil, apierrors.NewResourceExpired("too old")
					}
					return &corev1.NodeList{}, nil
				},
				WatchFuncWithContext: func(context.Context, metav1.ListOptions) (watch.Interface, error) { return watch.NewFake(), nil },
			}
			m := follow(t.Context(), source{nodes, pages}, func(n *corev1.Node) *string { return &n.Name }, func(*string) {})
			synctest.Wait()
			assert.True(t, m.HasSynced())
			assert.Equal(t, want, asked)
		})
	}
}
